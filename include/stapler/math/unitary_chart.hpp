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

  /// The matrix as a reflection and then a rotation of colours 1 and 2, if its determinant is real
  /// and its first pole's bit is clear. Applying those to two vectors takes fewer steps than
  /// forming it does.
  ///
  /// With the coordinates as z = (1 + i u0, u1 + i u2, u3 + i u4), row 0 is 2 z / |z|² - (1, 0, 0).
  class Factors {
   public:
    STAPLER_HD explicit Factors(const UnitaryChart& chart) : b_(chart.point<1>(1)) {
      const Array<T, 9>& u = chart.coordinates;
      z_ = {{{1, u[0]}, {u[1], u[2]}, {u[3], u[4]}}};
      T size = 1 + u[0] * u[0];
      const Complex<T> g = reciprocal(size) * z_[0];
      STAPLER_UNROLL
      for (int i = 1; i < 5; ++i) size += u[i] * u[i];
      stretch_ = 2 * reciprocal(size);
      along_ = {{-g * conj(z_[1]), -g * conj(z_[2])}};
      // The reflection's determinant is -(2 g - 1).
      const T sign = (chart.poles & 4) != 0 ? -2 : 2;
      const Complex<T> phase{sign * (g.re - T{0.5}), -sign * g.im};
      c_ = {{-phase * conj(b_[1]), phase * conj(b_[0])}};
    }

    STAPLER_HD ColourVector<T> operator*(const ColourVector<T>& v) const {
      const Complex<T> first = v[0] + z_[0].im * Complex<T>{-v[0].im, v[0].re};
      const Complex<T> overlap =
          stretch_ * add_product(add_product(first, z_[1], v[1]), z_[2], v[2]);
      const Complex<T> p = add_product(v[1], along_[0], overlap),
                       q = add_product(v[2], along_[1], overlap);
      return {{overlap - v[0], add_product(b_[0] * p, b_[1], q), add_product(c_[0] * p, c_[1], q)}};
    }

   private:
    ColourVector<T> z_;
    Array<Complex<T>, 2> b_, c_, along_;
    T stretch_;
  };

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
