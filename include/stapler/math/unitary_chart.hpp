// Nine coordinates for a U(3) matrix, with no singular point. Row 0 is a point on a 5-sphere, row 1
// a point on the 3-sphere orthogonal to it, and the determinant a point on a circle. Each is
// projected stereographically from its farther pole, so all coordinates lie in [-1, 1], and an
// error in one moves the matrix by at most a few times as much.
#pragma once

#include "stapler/math/vector.hpp"

namespace stapler::detail {

template <class T>
struct UnitaryChart {
  Array<T, 9> coordinates;
  /// A bit for each sphere, set if the point's first real part is negative.
  unsigned poles;

  STAPLER_HD static UnitaryChart of(const Matrix<T>& u) {
    UnitaryChart chart{};
    chart.project<0>(u.row[0]);
    const Reflection h(u.row[0], (chart.poles & 1) != 0);
    const Complex<T> along = -h.sign * (conj(h.factor) * u(1, 0));
    chart.project<1>(Array<Complex<T>, 2>{
        {add_product(u(1, 1), along, u(0, 1)), add_product(u(1, 2), along, u(0, 2))}});
    chart.project<2>(Array<Complex<T>, 1>{{determinant(u)}});
    return chart;
  }

  /// The matrix, times a number.
  STAPLER_HD Matrix<T> matrix(T scale) const {
    const ColourVector<T> a = point<0>(1);
    const auto rest = point<1>(scale);
    const Reflection h(a, (poles & 1) != 0);
    const Complex<T> overlap = add_product(rest[0] * conj(a[1]), rest[1], conj(a[2]));
    const Complex<T> along = -(h.factor * overlap);
    const ColourVector<T> b{{along * Complex<T>{a[0].re + h.sign, a[0].im},
                             add_product(rest[0], along, a[1]), add_product(rest[1], along, a[2])}};
    return {{{scale * a, b, point<2>(1)[0] * conj_cross(a, b)}}};
  }

 private:
  /// v -> v - factor (v · conj w) w, with w = a + sign e0, is unitary and takes e0 to ∓a. So it
  /// takes the vectors (0, p, q) to those orthogonal to a.
  struct Reflection {
    T sign;
    Complex<T> factor;  // 1 / (1 + sign conj a0), whose denominator is at least 1

    STAPLER_HD Reflection(const ColourVector<T>& a, bool negative) : sign(negative ? -1 : 1) {
      const Complex<T> z{1 + sign * a[0].re, sign * a[0].im};
      factor = reciprocal(norm2(z)) * z;
    }
  };

  template <int Sphere>
  static constexpr int first = Sphere == 0 ? 0 : 2 + 3 * Sphere;

  template <int Sphere>
  STAPLER_HD void project(const Array<Complex<T>, 3 - Sphere>& p) {
    poles |= static_cast<unsigned>(p[0].re < 0) << Sphere;
    const T shrink = 1 / (1 + std::fabs(p[0].re));
    STAPLER_UNROLL
    for (int i = 1; i < 6 - 2 * Sphere; ++i)
      coordinates[first<Sphere> + i - 1] = shrink * (i % 2 == 0 ? p[i / 2].re : p[i / 2].im);
  }

  template <int Sphere>
  STAPLER_HD Array<Complex<T>, 3 - Sphere> point(T radius) const {
    const auto u = [&](int i) { return coordinates[first<Sphere> + i - 1]; };
    T size = 1;
    STAPLER_UNROLL
    for (int i = 1; i < 6 - 2 * Sphere; ++i) size += u(i) * u(i);
    const T stretch = 2 * radius * reciprocal(size);
    Array<Complex<T>, 3 - Sphere> p;
    p[0] = {(poles >> Sphere & 1) != 0 ? radius - stretch : stretch - radius, stretch * u(1)};
    STAPLER_UNROLL
    for (int i = 1; i < 3 - Sphere; ++i) p[i] = {stretch * u(2 * i), stretch * u(2 * i + 1)};
    return p;
  }
};

}  // namespace stapler::detail
