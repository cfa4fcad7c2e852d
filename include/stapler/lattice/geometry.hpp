// The shape of a periodic four-dimensional lattice, and its sites.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "stapler/core/array.hpp"
#include "stapler/core/error.hpp"

namespace stapler {

/// One number for each of x, y, z and t, which are directions 0 to 3.
using Extents = Array<int, 4>;
using Coordinates = Array<int, 4>;

inline constexpr int max_extent = 32768;
/// Sites are numbered by ints, with room to round up to whole thread blocks.
inline constexpr std::int64_t max_volume = std::numeric_limits<int>::max() - 1024;

/// "4x4x4x8"
inline std::string to_string(const Extents& n) {
  return detail::concat(n[0], 'x', n[1], 'x', n[2], 'x', n[3]);
}

class Geometry {
 public:
  explicit Geometry(const Extents& extents) : extents_(extents) {
    std::int64_t volume = 1;
    for (int mu = 0; mu < 4; ++mu) {
      if (extents[mu] < 1 || extents[mu] > max_extent) {
        throw InvalidArgument(detail::concat("absurd extents ", to_string(extents),
                                             ": each must be from 1 to ", max_extent));
      }
      strides_[mu] = static_cast<int>(volume);
      volume *= extents[mu];
    }
    if (volume > max_volume) {
      throw InvalidArgument(detail::concat("absurd extents ", to_string(extents), ": ", volume,
                                           " sites, and the limit is ", max_volume));
    }
    volume_ = static_cast<int>(volume);
  }

  STAPLER_HD const Extents& extents() const { return extents_; }
  STAPLER_HD int extent(int mu) const { return extents_[mu]; }
  /// The distance in natural order between neighbours in direction mu.
  STAPLER_HD int stride(int mu) const { return strides_[mu]; }
  STAPLER_HD int volume() const { return volume_; }

  /// Whether even sites have only odd neighbours.
  bool all_extents_even() const {
    return ((extents_[0] | extents_[1] | extents_[2] | extents_[3]) & 1) == 0;
  }

  Coordinates coordinates(int index) const {
    Coordinates x{};
    for (int mu = 0; mu < 4; ++mu) x[mu] = index / strides_[mu] % extents_[mu];
    return x;
  }

 private:
  Extents extents_;
  Extents strides_{};
  int volume_;
};

/// A site, as a kernel sees it. Directions may be run-time values: coordinates are picked by
/// comparison, never by indexing, so they stay in registers.
class Site {
 public:
  STAPLER_HD Site(const Geometry& geometry, const Coordinates& x)
      : geometry_(&geometry),
        x_(x),
        index_(x[0] + x[1] * geometry.stride(1) + x[2] * geometry.stride(2) +
               x[3] * geometry.stride(3)) {}

  /// The coordinate in direction mu.
  STAPLER_HD int operator[](int mu) const {
    const int x = x_[0], y = x_[1], z = x_[2], t = x_[3];
    return mu == 0 ? x : mu == 1 ? y : mu == 2 ? z : t;
  }

  /// The place in natural order, x + Nx (y + Ny (z + Nz t)).
  STAPLER_HD int index() const { return index_; }

  /// 0 if x + y + z + t is even, else 1.
  STAPLER_HD int parity() const { return (x_[0] + x_[1] + x_[2] + x_[3]) & 1; }

  STAPLER_HD const Geometry& geometry() const { return *geometry_; }

  /// The site `steps` further in direction mu, around the periodic boundary as often as need be.
  STAPLER_HD Site hop(int mu, int steps) const {
    const int from = (*this)[mu];
    const int last = geometry_->extent(mu) - 1;
    int to = from;
    for (int i = 0; i < steps; ++i) to = to == last ? 0 : to + 1;
    for (int i = 0; i > steps; --i) to = to == 0 ? last : to - 1;
    Site there = *this;
    STAPLER_UNROLL
    for (int nu = 0; nu < 4; ++nu) there.x_[nu] = nu == mu ? to : there.x_[nu];
    there.index_ += (to - from) * geometry_->stride(mu);
    return there;
  }

 private:
  const Geometry* geometry_;
  Coordinates x_;
  int index_;
};

/// A number for each link of the lattice, which keys its random numbers and names it in reports.
STAPLER_HD std::uint64_t link_number(Site x, int mu) {
  return 4 * static_cast<std::uint64_t>(x.index()) + mu;
}

}  // namespace stapler
