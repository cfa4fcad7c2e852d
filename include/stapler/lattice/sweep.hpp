// Which sites a launch visits, and in what order. The order decides what stays in the caches, and
// no functor knows about it.
#pragma once

#include <algorithm>
#include <cmath>

#include "stapler/core/divisor.hpp"
#include "stapler/lattice/region.hpp"
#include "stapler/lattice/site.hpp"

namespace stapler {

/// Sites are visited tile by tile, and a tile's sites share a multiprocessor's L1. Tiles fill a
/// column, whose cross-section in space stays in L2 while the sweep moves through time. Sizes are
/// wishes: each becomes a nearby divisor of the extent, so no thread idles on any lattice.
struct SiteOrder {
  Extents tile;
  Array<int, 3> column;
  /// Whether x and y trade places where a field's rows run along y.
  bool follows_rows = true;
  /// In a sweep over one parity, y, z and t run 0, 2, 1, 3, 4, 6, 5, 7... Sites two apart share
  /// three of the four neighbours that a staggered operator reads along their line, and adjacent
  /// ones none.
  bool interleaved = false;
  /// Whether a column with fewer than tile[0] * column[1] sites in x and y makes up for that in z.
  bool deepens = true;

  /// The order of files, and as a rule of memory: best for kernels that read no neighbours.
  static SiteOrder natural() {
    constexpr int all = 2 * max_extent;
    return {{all, 1, 1, 1}, {all, all, all}, false};
  }

  /// A row that is not whole half tiles shares cache lines with the next in memory. That one then
  /// follows it: the tile is flat in z and t, and nothing is interleaved.
  SiteOrder for_rows(int length) const {
    if (2 * length % std::max(tile[0], 1) == 0) return *this;
    return {{tile[0], tile[1], 1, 1}, column, follows_rows, false, deepens};
  }
};

/// The map from 0 .. size() - 1 to the sites of a region: a number in mixed radix.
class Sweep {
 public:
  STAPLER_OUTLINE Sweep(const Geometry& geometry, const Region& region, const SiteOrder& order)
      : geometry_(geometry),
        origin_(region.origin),
        swapped_(order.follows_rows && geometry.row_axis() == 1) {
    const Extents n = in_sweep_order(region.extents);
    size_ = region.size();
    if (size_ == 0) return;
    SiteOrder fitted = order.for_rows(n[0]);
    for (int mu = 0; mu < 4; ++mu) {
      // Short runs in x would waste cache lines, so that wish is rounded up.
      const int tile =
          mu == 0 ? divisor_from(n[0], fitted.tile[0]) : divisor_to(n[mu], fitted.tile[mu]);
      const int tiles = n[mu] / tile;
      const int column = mu == 3 ? tiles : divisor_near(tiles, fitted.column[mu] / tile);
      tile_[mu] = Divisor(tile);
      column_[mu] = Divisor(column);
      if (mu == 1 || mu == 2) columns_[mu - 1] = Divisor(tiles / column);
      if (mu == 1 && order.deepens) {
        const double room = 1.0 * order.tile[0] * order.column[1] / n[0] / (column * tile);
        fitted.column[2] = static_cast<int>(std::fmin(order.column[2] * std::fmax(room, 1), n[2]));
      }
    }
  }

  STAPLER_HD int size() const { return size_; }

  STAPLER_HD Site site(int n) const { return site_at(offset(n)); }

  STAPLER_HD Site site_at(const Coordinates& offset) const {
    return {geometry_, in_sweep_order(offset) + origin_};
  }

  /// From the region's origin, with the direction of the rows first.
  STAPLER_HD Coordinates offset(int n) const {
    Coordinates in_tile{};
    Coordinates x{};
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) in_tile[mu] = tile_[mu].pop_digit(n);
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) x[mu] = column_[mu].pop_digit(n);
    x[2] += column_[2].value() * columns_[1].pop_digit(n);
    x[1] += column_[1].value() * columns_[0].pop_digit(n);
    x[0] += column_[0].value() * n;
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) x[mu] = x[mu] * tile_[mu].value() + in_tile[mu];
    return x;
  }

 private:
  STAPLER_HD Coordinates in_sweep_order(const Coordinates& x) const {
    const int a = x[0], b = x[1];
    return {swapped_ ? b : a, swapped_ ? a : b, x[2], x[3]};
  }

  static int divisor_to(int n, int wish) {
    int d = std::clamp(wish, 1, n);
    while (n % d != 0) --d;
    return d;
  }

  static int divisor_from(int n, int wish) {
    int d = std::clamp(wish, 1, n);
    while (n % d != 0) ++d;
    return d;
  }

  static int divisor_near(int n, int wish) {
    const std::int64_t below = divisor_to(n, wish);
    const std::int64_t above = divisor_from(n, wish);
    return static_cast<int>(below * above < std::int64_t{wish} * wish ? above : below);
  }

  Geometry geometry_;
  Coordinates origin_;
  bool swapped_;
  int size_;
  Array<Divisor, 4> tile_, column_;
  Array<Divisor, 2> columns_;  // in y and z
};

/// The same for the sites of one parity, in a region whose rows have an even length. The order's
/// sizes count those sites along the rows.
class ParitySweep {
 public:
  STAPLER_OUTLINE ParitySweep(const Geometry& geometry, const Region& region,
                              const SiteOrder& order, int parity)
      : sweep_(geometry,
               region.slices(geometry.row_axis(), region.origin[geometry.row_axis()],
                             region.extents[geometry.row_axis()] / 2),
               {order.tile, order.column, true, false, order.deepens}),
        start_(parity + region.origin[0] + region.origin[1] + region.origin[2] + region.origin[3]) {
    if (order.for_rows(region.extents[geometry.row_axis()] / 2).interleaved)
      interleaved_ = {region.extents[1 - geometry.row_axis()] & ~3, region.extents[2] & ~3,
                      region.extents[3] & ~3};
  }

  STAPLER_HD int size() const { return sweep_.size(); }

  STAPLER_HD Site site(int n) const {
    Coordinates x = sweep_.offset(n);
    STAPLER_UNROLL
    for (int mu = 1; mu < 4; ++mu) {
      if (x[mu] < interleaved_[mu - 1]) x[mu] ^= 3 * ((x[mu] ^ x[mu] >> 1) & 1);
    }
    x[0] = 2 * x[0] + ((start_ + x[1] + x[2] + x[3]) & 1);
    return sweep_.site_at(x);
  }

 private:
  Sweep sweep_;
  int start_;
  Array<int, 3> interleaved_{};
};

}  // namespace stapler
