// The coarse operator as dense matrices, to check the library against.
#pragma once

#include <cstdint>

#include "naive/naive.hpp"

namespace naive {

/// So many complex numbers for each site of a lattice, in natural order.
struct Numbers {
  Site extents;
  int each;
  std::vector<double> reals;

  Numbers(Site lattice_extents, int numbers_each);
  std::size_t volume() const { return reals.size() / 2 / each; }
  std::complex<double>* at(Site x);
  const std::complex<double>* at(Site x) const;
};

/// ‖found - expected‖ / ‖expected‖
double relative_error(const Numbers& found, const Numbers& expected);

struct Coarse {
  /// Of rows.
  int size;
  /// Y has the hops along +x to +t, and then those along -x to -t.
  Numbers x, y;

  /// Of a random operator whose X is far from singular. If it is `symmetric`, γ5 M is Hermitian.
  Coarse(Site extents, int colours, bool symmetric, std::uint64_t seed);

  /// The first four hops of each site.
  Numbers forward_hops() const;

  /// (site_weight X + hop_weight Y) v, or the same with the adjoint of that operator.
  Numbers apply(const Numbers& v, double site_weight, double hop_weight,
                bool adjoint = false) const;
};

}  // namespace naive
