// How a Dirac operator stores its links. Its speed is set by their bytes, and links have no use for
// exponents, so they are fixed-point numbers: 18 for any matrix, or 9 for a multiple of a unitary
// one. Phases and boundary conditions are folded in first, since they keep a link unitary.
#pragma once

#include "stapler/dirac/fixed_point.hpp"
#include "stapler/field/codec.hpp"
#include "stapler/field/vector_format.hpp"
#include "stapler/math/unitary_chart.hpp"

namespace stapler::detail {

/// `scale` bounds the real and imaginary parts.
template <class Real, int Size>
struct GeneralLink {
  static constexpr int size = Size;
  using Numbers = FixedPoint<Real, 18, Size>;

  STAPLER_HD static Words<Size> pack(const Matrix<double>& link, double scale) {
    return Numbers::pack(leading_reals<18>((scale == 0 ? 0 : 1 / scale) * link));
  }

  STAPLER_HD static Matrix<Real> unpack(const Words<Size>& words, Real scale) {
    return Matrix<Real>::from([&](int i, int j) {
      return Complex<Real>{scale * Numbers::get(words, 6 * i + 2 * j),
                           scale * Numbers::get(words, 6 * i + 2 * j + 1)};
    });
  }
};

/// The link is `scale` times a unitary matrix.
template <class Real, int Size>
struct UnitaryLink {
  static constexpr int size = Size;
  using Numbers = FixedPoint<Real, 9, Size, 3>;

  STAPLER_HD static Words<Size> pack(const Matrix<double>& link, double scale) {
    const auto chart = UnitaryChart<double>::of((1 / scale) * link);
    return Numbers::pack(chart.coordinates, chart.poles);
  }

  STAPLER_HD static Matrix<Real> unpack(const Words<Size>& words, Real scale) {
    UnitaryChart<Real> chart{{}, words[0]};
    STAPLER_UNROLL
    for (int i = 0; i < 9; ++i) chart.coordinates[i] = Numbers::get(words, i);
    return chart.matrix(scale);
  }
};

enum class LinkForm : std::uint8_t {
  general,
  unitary,
  /// Unitary with fewer bits, for long links that are far smaller than the fat ones.
  minor
};

/// The three forms in a precision. Their bits for each number are 52, 52 and 49 in double, 23, 23
/// and 21 in single, and 16, 17 and 13 in half.
template <class P>
struct LinkFormats {
  static constexpr int level = static_cast<int>(VectorFormat<P>::precision);
  using General = GeneralLink<RealOf<P>, level == 2 ? 30 : level == 1 ? 14 : 9>;
  using Unitary = UnitaryLink<RealOf<P>, level == 2 ? 16 : level == 1 ? 7 : 5>;
  using Minor = UnitaryLink<RealOf<P>, level == 2 ? 14 : level == 1 ? 6 : 4>;
  /// How far the operator may move, in relative terms, by taking links for unitary.
  static constexpr double tolerance = level == 2 ? 2e-14 : level == 1 ? 4e-7 : 1e-5;

  static int size(LinkForm form) {
    return form == LinkForm::general   ? General::size
           : form == LinkForm::unitary ? Unitary::size
                                       : Minor::size;
  }
};

/// The one-hop or the three-hop links of an operator.
template <class P>
struct PackedView {
  using Real = RealOf<P>;
  using Formats = LinkFormats<P>;
  Array<std::uint32_t*, 2> data;
  LinkForm form;
  Real scale;

  STAPLER_HD Matrix<Real> operator()(int parity, int site, int mu) const {
    const auto as = [&](auto format) {
      return format.unpack(words<decltype(format)>(parity, site, mu), scale);
    };
    if (form == LinkForm::general) return as(typename Formats::General{});
    if (form == LinkForm::unitary) return as(typename Formats::Unitary{});
    return as(typename Formats::Minor{});
  }

  template <class Format>
  STAPLER_HD Words<Format::size> words(int parity, int site, int mu) const {
    return Records<Format::size>{data[parity], 4}.from(mu).template load<Reuse::never>(site, 0);
  }

  STAPLER_HD void store(int parity, int site, int mu, const Matrix<double>& link) const {
    const auto put = [&](auto format) {
      Records<format.size>{data[parity], 4}.store(site, mu, format.pack(link, scale));
    };
    if (form == LinkForm::general) return put(typename Formats::General{});
    if (form == LinkForm::unitary) return put(typename Formats::Unitary{});
    put(typename Formats::Minor{});
  }
};

}  // namespace stapler::detail
