// What an operator needs to know of its links before it packs them.
#pragma once

#include "stapler/field/halo.hpp"
#include "stapler/field/tally.hpp"
#include "stapler/lattice/row_sums.hpp"

namespace stapler::detail {

/// The bits of doubles that are not negative, which order as the doubles do, with NaN last.
struct Extremes {
  Counter entry, norm, not_least_norm, defect, determinant;

  friend Extremes operator+(const Extremes& a, const Extremes& b) {
    return {std::max(a.entry, b.entry), std::max(a.norm, b.norm),
            std::max(a.not_least_norm, b.not_least_norm), std::max(a.defect, b.defect),
            std::max(a.determinant, b.determinant)};
  }
};

/// Sums |link|², and a plaquette wherever the rank has its links.
template <class Links>
struct SurveyLinks {
  Links u;
  Extremes* extremes;

  STAPLER_HD Array<double, 2> operator()(Site x, int mu) const {
    const auto bits = [](double value) { return bit_cast<Counter>(std::fabs(value)); };
    const auto link = precision_cast<double>(u(x, mu));
    const double size = norm2(link) / 3;
    atomic_max(extremes->entry, bits(max_abs(link)));
    atomic_max(extremes->norm, bits(size));
    atomic_max(extremes->not_least_norm, ~bits(size));
    atomic_max(extremes->defect,
               bits(norm2(link * adjoint(link) - size * Matrix<double>::identity())));
    atomic_max(extremes->determinant, bits(norm2(determinant(link) - Complex<double>{1, 0})));
    if (mu != 0 || x.hop(0, 1).ghost_in(0) || x.hop(3, 1).ghost_in(3)) return {size, 0};
    return {size, real_inner(u(x, 0) * u(x.hop(0, 1), 3), u(x, 3) * u(x.hop(3, 1), 0)) / 3};
  }

  double bytes() const { return bytes_of(u); }
};

struct Survey {
  /// In modulus, which bounds the real and imaginary parts whatever the boundary's phase.
  double largest_entry = 0;
  /// The root of the mean of Tr U†U / 3.
  double size = 0;
  /// The most by which a link differs from `size` times a unitary matrix.
  double deviation = HUGE_VAL;
  /// Of the x-t planes, over size⁴.
  double plaquette = 0;
  /// The most by which a determinant differs from 1.
  double determinant_error = HUGE_VAL;

  template <class Field>
  STAPLER_COLD static Survey of(const Field& links) {
    const auto& lattice = links.lattice();
    const DeviceCounts<std::decay_t<decltype(lattice.context().backend())>, Extremes> extremes(
        lattice.context());
    const auto sums = sum_over_links(
        lattice, SurveyLinks<decltype(stencil_view(links))>{stencil_view(links), extremes.get()});
    const Extremes all = extremes.read();
    const auto volume = static_cast<double>(lattice.volume());
    const double mean = sums[0] / (4 * volume);
    if (!std::isfinite(mean)) throw InvalidLinks("the operator's links are not all finite");
    if (mean == 0) return {};
    const double spread =
        std::max(bit_cast<double>(all.norm) - mean, mean - bit_cast<double>(~all.not_least_norm));
    return {bit_cast<double>(all.entry), std::sqrt(mean),
            (spread + std::sqrt(bit_cast<double>(all.defect) / 3)) / (2 * std::sqrt(mean)),
            sums[1] / (volume * mean * mean), std::sqrt(bit_cast<double>(all.determinant))};
  }
};

}  // namespace stapler::detail
