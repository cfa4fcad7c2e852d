#pragma once

#include "stapler/gauge/staple.hpp"

namespace stapler::detail {

/// (Q - Q†) / 8, where Q is the sum of the four plaquettes around x that turn from mu to nu. The
/// two on each mu link are that link times the difference of its two staples. It reaches {1,
/// Corners::yes}.
template <class Links>
STAPLER_HD Matrix<double> field_strength(const Links& links, Site x, int mu, int nu) {
  const auto u = [&](Site y, int axis) { return precision_cast<double>(links(y, axis)); };
  Matrix<double> leaves{};
  STAPLER_NO_UNROLL
  for (int back = 0; back < 2; ++back) {
    Matrix<double> difference{};
    double sign = 1;
    for_both_halves(u, x, mu, nu,
                    [&](const Matrix<double>& left, Site y, const Matrix<double>& right) {
                      difference = add_product(difference, sign * left * u(y, mu), right);
                      sign = -1;
                    });
    const auto link = u(x, mu);
    leaves =
        back == 0 ? link * adjoint(difference) : add_product(leaves, adjoint(difference), link);
    x = x.hop(mu, -1);
  }
  return 0.125 * (leaves - adjoint(leaves));
}

}  // namespace stapler::detail
