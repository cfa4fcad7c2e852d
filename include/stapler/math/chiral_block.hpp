// A Hermitian matrix on two spins and three colours: one chirality's half of a clover term.
#pragma once

#include "stapler/math/spinor.hpp"

namespace stapler::detail {

/// Rows and columns are numbered 3 spin + colour.
template <class T>
struct ChiralBlock {
  Array<T, 6> diagonal;
  /// Row by row.
  Array<Complex<T>, 15> below;

  STAPLER_HD Complex<T> operator()(int i, int j) const {
    if (i == j) return {diagonal[i], 0};
    return i > j ? below[place(i, j)] : conj(below[place(j, i)]);
  }

  /// Adds to element (i, j) and its mirror image, for i >= j.
  STAPLER_HD void add(int i, int j, Complex<T> z) {
    if (i == j) {
      diagonal[i] += z.re;
    } else {
      below[place(i, j)] += z;
    }
  }

  STAPLER_HD HalfSpinor<T> times(const HalfSpinor<T>& h) const {
    HalfSpinor<T> product;
    STAPLER_UNROLL
    for (int i = 0; i < 6; ++i) {
      Complex<T> sum = diagonal[i] * h[i / 3][i % 3];
      STAPLER_UNROLL
      for (int j = 0; j < 6; ++j) {
        if (j != i) sum = add_product(sum, (*this)(i, j), h[j / 3][j % 3]);
      }
      product[i / 3][i % 3] = sum;
    }
    return product;
  }

  /// (1 + factor B)⁻¹ - 1, by Gauss-Jordan elimination. It pivots, since a large factor makes the
  /// matrix indefinite.
  STAPLER_HD ChiralBlock inverse_near_one(T factor) const {
    Array<Array<Complex<T>, 6>, 6> a;
    STAPLER_UNROLL
    for (int n = 0; n < 36; ++n)
      a[n / 6][n % 6] = factor * (*this)(n / 6, n % 6) + Complex<T>{T(n / 6 == n % 6), 0};
    // Column k is eliminated with row `pivots[k]`, and then holds a column of the inverse.
    Array<int, 6> pivots;
    unsigned unused = 63;
    STAPLER_UNROLL
    for (int k = 0; k < 6; ++k) {
      int best = -1;
      for (int i = 0; i < 6; ++i) {
        if ((unused >> i & 1) != 0 && (best < 0 || norm2(a[i][k]) > norm2(a[best][k]))) best = i;
      }
      pivots[k] = best;
      unused ^= 1U << best;
      auto row = a[best];
      const Complex<T> scale = Complex<T>{1, 0} / row[k];
      row[k] = {1, 0};
      STAPLER_UNROLL
      for (Complex<T>& z : row.items) z = scale * z;
      STAPLER_NO_UNROLL
      for (int i = 0; i < 6; ++i) {
        const Complex<T> weight = -a[i][k];
        a[i][k] = {};
        STAPLER_UNROLL
        for (int j = 0; j < 6; ++j) a[i][j] = add_product(a[i][j], weight, row[j]);
      }
      a[best] = row;
    }
    // The two triangles are averaged. One alone would leave a residual that grows as the square of
    // the condition number.
    ChiralBlock inverse{};
    STAPLER_NO_UNROLL
    for (int n = 0; n < 36; ++n) {
      const int i = n / 6, j = pivots[n % 6];
      const Complex<T> z = a[pivots[i]][n % 6];
      if (i == j) inverse.add(i, j, z - Complex<T>{1, 0});
      if (i > j) inverse.add(i, j, T(0.5) * z);
      if (i < j) inverse.add(j, i, T(0.5) * conj(z));
    }
    return inverse;
  }

 private:
  STAPLER_HD static int place(int i, int j) { return i * (i - 1) / 2 + j; }
};

}  // namespace stapler::detail
