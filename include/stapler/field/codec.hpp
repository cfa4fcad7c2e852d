// A codec turns a link into the reals that are stored, and back. It knows nothing of precision,
// layout, phases or scale. Any struct with these four members is one.
#pragma once

#include "stapler/math/algebra.hpp"

namespace stapler {
namespace detail {

/// The first Reals numbers of a matrix, row by row.
template <int Reals, class T>
STAPLER_HD Array<T, Reals> leading_reals(const Matrix<T>& m) {
  Array<T, Reals> reals{};
  STAPLER_UNROLL
  for (int k = 0; k < Reals / 2; ++k) {
    reals[2 * k] = m(k / 3, k % 3).re;
    reals[2 * k + 1] = m(k / 3, k % 3).im;
  }
  return reals;
}

template <int Reals, class T>
STAPLER_HD Matrix<T> from_leading_reals(const T* reals) {
  Matrix<T> m{};
  STAPLER_UNROLL
  for (int k = 0; k < Reals / 2; ++k) m(k / 3, k % 3) = {reals[2 * k], reals[2 * k + 1]};
  return m;
}

}  // namespace detail

/// The whole matrix.
struct Recon18 {
  using Holds = General;
  static constexpr int reals = 18;

  template <class T>
  STAPLER_HD static Array<T, reals> pack(const Matrix<T>& m) {
    return detail::leading_reals<18>(m);
  }

  template <class T>
  STAPLER_HD static Matrix<T> unpack(const Array<T, reals>& stored) {
    return detail::from_leading_reals<18>(stored.begin());
  }
};

/// Two rows of a U(3) matrix, and its determinant.
struct Recon14 {
  using Holds = U3;
  static constexpr int reals = 14;

  template <class T>
  STAPLER_HD static Array<T, reals> pack(const Matrix<T>& m) {
    auto stored = detail::leading_reals<14>(m);
    const Complex<T> phase = determinant(m);
    stored[12] = phase.re;
    stored[13] = phase.im;
    return stored;
  }

  template <class T>
  STAPLER_HD static Matrix<T> unpack(const Array<T, reals>& stored) {
    auto m = with_third_row(detail::from_leading_reals<12>(stored.begin()));
    STAPLER_UNROLL
    for (int j = 0; j < 3; ++j) m(2, j) = Complex<T>{stored[12], stored[13]} * m(2, j);
    return m;
  }
};

/// Two rows of an SU(3) matrix.
struct Recon12 {
  using Holds = SU3;
  static constexpr int reals = 12;

  template <class T>
  STAPLER_HD static Array<T, reals> pack(const Matrix<T>& m) {
    return detail::leading_reals<12>(m);
  }

  template <class T>
  STAPLER_HD static Matrix<T> unpack(const Array<T, reals>& stored) {
    return with_third_row(detail::from_leading_reals<12>(stored.begin()));
  }
};

/// A traceless antihermitian matrix. Any other is stored as that part of it.
struct Antihermitian {
  using Holds = Algebra;
  static constexpr int reals = 8;

  template <class T>
  STAPLER_HD static Array<T, reals> pack(const Matrix<T>& any) {
    const auto m = traceless_antihermitian(any);
    return {{m(0, 1).re, m(0, 1).im, m(0, 2).re, m(0, 2).im, m(1, 2).re, m(1, 2).im, m(0, 0).im,
             m(1, 1).im}};
  }

  template <class T>
  STAPLER_HD static Matrix<T> unpack(const Array<T, reals>& r) {
    return {{{{{{0, r[6]}, {r[0], r[1]}, {r[2], r[3]}}},
              {{{-r[0], r[1]}, {0, r[7]}, {r[4], r[5]}}},
              {{{-r[2], r[3]}, {-r[4], r[5]}, {0, -r[6] - r[7]}}}}}};
  }
};

}  // namespace stapler
