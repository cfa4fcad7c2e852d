// Updates of one SU(3) link in its three SU(2) subgroups (Cabibbo and Marinari), for the weight
// exp(beta/3 Re Tr U A†), where A is the sum of its staples.
#pragma once

#include "stapler/math/random.hpp"

namespace stapler::detail {

/// The matrix [[p, q], [-q*, p*]]: a multiple of an SU(2) matrix.
template <class T>
struct Quaternion {
  Complex<T> p, q;

  STAPLER_HD T norm2() const { return stapler::norm2(p) + stapler::norm2(q); }
  STAPLER_HD friend Quaternion operator*(T s, Quaternion a) { return {s * a.p, s * a.q}; }
  STAPLER_HD friend Quaternion operator*(Quaternion a, Quaternion b) {
    return {add_product(a.p * b.p, -a.q, conj(b.q)), add_product(a.p * b.q, a.q, conj(b.p))};
  }
};

/// Draws a0 in [-1, 1] with density sqrt(1 - a0²) exp(alpha a0), and returns 1 - a0.
STAPLER_HD double draw_distance(RandomStream& random, double alpha) {
  if (!(alpha >= 0)) return alpha;  // a NaN would never be accepted
  if (alpha > 2) {                  // Kennedy and Pendleton
    const double inverse = 1 / alpha;
    for (;;) {
      const auto r = random.uniform4();
      const double c = unit_phase(r[1]).re;
      const double d = -(std::log(r[0]) + c * c * std::log(r[2])) * inverse;
      if (r[3] * r[3] <= 1 - 0.5 * d) return d;
    }
  }
  for (;;) {  // Creutz, which accepts more often at strong coupling
    const auto r = random.uniform4();
    const double d = alpha > 1e-100 ? -std::log1p(r[0] * std::expm1(-2 * alpha)) / alpha : 2 * r[0];
    if (r[1] * r[1] <= d * (2 - d)) return d;
  }
}

/// Draws g with weight exp(beta/3 Re Tr g m† / 2).
struct HeatbathChoice {
  RandomStream random;
  double beta;

  template <class T>
  STAPLER_HD Quaternion<T> operator()(const Quaternion<T>& m) {
    const T squared = m.norm2();
    const T inverse = squared > 0 ? inverse_sqrt(squared) : 0;
    const double d = draw_distance(random, beta * (1.0 / 3) * squared * inverse);
    const auto r = random.uniform4();
    const double radius2 = d * (2 - d);
    const double z = 2 * r[0] - 1;
    const auto q = std::sqrt(radius2 * (1 - z * z)) * unit_phase(r[1]);
    const Quaternion<T> a{{static_cast<T>(1 - d), static_cast<T>(std::sqrt(radius2) * z)},
                          {static_cast<T>(q.re), static_cast<T>(q.im)}};
    return squared > 0 ? inverse * (a * m) : a;
  }
};

/// Reflects g about the maximum of its weight, which keeps the action.
struct OverrelaxationChoice {
  template <class T>
  STAPLER_HD Quaternion<T> operator()(const Quaternion<T>& m) const {
    const T squared = m.norm2();
    return squared > 0 ? (1 / squared) * (m * m) : Quaternion<T>{{1, 0}, {0, 0}};
  }
};

template <class T, class Choice>
STAPLER_HD Matrix<T> update_in_subgroups(Matrix<T> u, const Matrix<T>& staples, Choice choose) {
  STAPLER_UNROLL
  for (int subgroup = 0; subgroup < 3; ++subgroup) {
    const int i = subgroup == 1 ? 1 : 0;
    const int j = subgroup == 0 ? 1 : 2;
    const auto w = [&](int r, int c) { return inner(staples.row[c], u.row[r]); };  // of U A†
    const auto g = choose(Quaternion<T>{conj(w(i, i)) + w(j, j), conj(w(j, i)) - w(i, j)});
    rotate_rows(u, i, j, g.p, g.q);
  }
  return reunitarized(u);
}

}  // namespace stapler::detail
