#pragma once

#include "stapler/lattice/site.hpp"
#include "stapler/math/matrix.hpp"

namespace stapler::detail {

/// (Q - Q†) / 8, where Q is the sum of the four plaquettes around x that turn from mu to nu. It
/// reaches {1, Corners::yes}.
template <class Links>
STAPLER_HD Matrix<double> field_strength(const Links& u, Site x, int mu, int nu) {
  Matrix<double> leaves{};
  STAPLER_NO_UNROLL
  for (int leaf = 0; leaf < 4; ++leaf) {
    // Sides 0 to 3 go along mu, nu, -mu and -nu, and each leaf begins with another.
    Matrix<double> path = Matrix<double>::identity();
    STAPLER_NO_UNROLL
    for (int side = leaf; side < leaf + 4; ++side) {
      const int axis = side % 2 == 0 ? mu : nu;
      const bool forwards = side % 4 < 2;
      const Site next = forwards ? x.hop(axis, 1) : x.hop(axis, -1);
      const auto link = precision_cast<double>(u(forwards ? x : next, axis));
      path = path * (forwards ? link : adjoint(link));
      x = next;
    }
    leaves += path;
  }
  return 0.125 * (leaves - adjoint(leaves));
}

}  // namespace stapler::detail
