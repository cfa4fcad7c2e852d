// The links of a staggered operator: given their phases, and packed in each precision
// when that is first used.
#pragma once

#include <array>

#include "stapler/dirac/link_format.hpp"
#include "stapler/dirac/survey.hpp"
#include "stapler/field/vector_field.hpp"

namespace stapler {

/// A quark field at x + L_mu is phase[mu] times the field at x.
struct Boundary {
  Array<Complex<double>, 4> phase;

  static Boundary periodic() { return {{{{1, 0}, {1, 0}, {1, 0}, {1, 0}}}}; }
  /// In time.
  static Boundary antiperiodic() { return {{{{1, 0}, {1, 0}, {1, 0}, {-1, 0}}}}; }

  /// With a further exp(i angle) in each direction.
  Boundary twisted(const Array<double, 4>& angles) const {
    Boundary result = *this;
    for (int mu = 0; mu < 4; ++mu)
      result.phase[mu] = Complex<double>{std::cos(angles[mu]), std::sin(angles[mu])} * phase[mu];
    return result;
  }
};

enum class Compression : std::uint8_t {
  automatic,  ///< 9 numbers for links that are found to be unitary up to one factor
  none        ///< 18 for all
};

namespace detail {

/// Reads links with the staggered phase, and the boundary's for each time that they cross it.
template <class Links>
struct PhasedLinks {
  Links u;
  Boundary boundary;
  int hops;

  STAPLER_HD Matrix<double> operator()(Site x, int mu) const {
    Complex<double> phase{static_cast<double>(Signs{Phases::staggered_periodic}(x, mu)), 0};
    for (int end = x[mu] + hops; end >= x.geometry().extent(mu); end -= x.geometry().extent(mu))
      phase = boundary.phase[mu] * phase;
    return phase * precision_cast<double>(u(x, mu));
  }
};

struct UnpackedLinks {
  PackedView<double> packed;
  STAPLER_HD Matrix<double> operator()(Site x, int mu) const {
    return packed(local_parity(x), half_index(x), mu);
  }
};

/// Packs the rank's own links, and those of the ghosts that lead to its sites.
template <class P, class Links>
struct PackLinks {
  PackedView<P> out;
  Links u;
  int hops;

  STAPLER_HD void operator()(Site x, int mu) const {
    if (x.within({}) || (x.local(mu) < 0 && x.within({hops})))
      out.store(local_parity(x), half_index(x), mu, u(x, mu));
  }
};

/// The one-hop or the three-hop links.
template <class Backend>
class PackedLinks {
 public:
  /// `whole` is the size of the operator's largest links.
  template <class Field>
  STAPLER_COLD PackedLinks(const Field& links, Hops hops, const Survey& survey, double whole,
                           const Boundary& boundary)
      : lattice_(links.lattice()), hops_(static_cast<int>(hops)), survey_(survey), whole_(whole) {
    exchange_halo(links, {hops_}, lattice_.context().backend().stream(), HaloPrecision::as_field);
    pack<double>(PhasedLinks<decltype(stencil_view(links))>{stencil_view(links), boundary, hops_});
  }

  template <class P>
  STAPLER_OUTLINE PackedView<P> view() const {
    if constexpr (!std::is_same_v<P, double>) {
      if (!data_[LinkFormats<P>::level].data()) pack<P>(UnpackedLinks{view<double>()});
    }
    const LinkForm chosen = form<P>();
    std::uint32_t* data = data_[LinkFormats<P>::level].data();
    if (!data) throw InvalidArgument("this operator has been moved from");
    const double scale =
        chosen == LinkForm::general ? survey_.largest_entry * (1 + 0x1p-10) : survey_.size;
    return {{data, data + words<P>()}, chosen, static_cast<RealOf<P>>(scale)};
  }

  template <class P>
  LinkForm form() const {
    if (!(survey_.deviation <= LinkFormats<P>::tolerance * whole_)) return LinkForm::general;
    return survey_.size < 0.1 * whole_ ? LinkForm::minor : LinkForm::unitary;
  }

 private:
  template <class P>
  std::size_t words() const {
    return checkerboard_words(lattice_.geometry(), 4, LinkFormats<P>::size(form<P>()));
  }

  template <class P, class Links>
  STAPLER_COLD void pack(const Links& links) const {
    data_[LinkFormats<P>::level] =
        lattice_.context().template allocate<std::uint32_t>(2 * words<P>());
    for_each_link(lattice_, PackLinks<P, Links>{view<P>(), links, hops_},
                  {SiteOrder::natural(), Region::own(lattice_.geometry(), hops_)});
  }

  Lattice<Backend> lattice_;
  int hops_;
  Survey survey_;
  double whole_;
  mutable std::array<Buffer<Backend, std::uint32_t>, 3> data_;
};

}  // namespace detail
}  // namespace stapler
