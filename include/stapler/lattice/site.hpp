#pragma once

#include <type_traits>

#include "stapler/lattice/region.hpp"

namespace stapler {

/// A site, as a kernel sees it. Directions may be run-time values: coordinates are picked by
/// comparison, never by indexing, so they stay in registers.
class Site {
 public:
  /// `local` may be up to one period past the end of a periodic direction.
  STAPLER_HD Site(const Geometry& geometry, const Coordinates& local)
      : geometry_(&geometry), local_(local) {
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) {
      if (local_[mu] >= geometry.period(mu)) local_[mu] -= geometry.period(mu);
    }
    row_ = geometry.row(local_);
    index_ = row_ * geometry.row_length() + local_[0] * geometry.stride(0);
  }

  /// The coordinate in direction mu on the whole lattice.
  STAPLER_HD int operator[](int mu) const {
    const int x = local(mu) + geometry_->origin()[mu];
    const int extent = geometry_->extent(mu);
    const auto wrapped = [&](int y) { return y < 0 ? y + extent : y >= extent ? y - extent : y; };
    return wrapped(wrapped(x));  // a halo may be deeper than the lattice
  }

  STAPLER_HD Coordinates coordinates() const {
    return {(*this)[0], (*this)[1], (*this)[2], (*this)[3]};
  }

  /// Counted from the rank's first own site.
  STAPLER_HD const Coordinates& local() const { return local_; }
  STAPLER_HD int local(int mu) const {
    const int x = local_[0], y = local_[1], z = local_[2], t = local_[3];
    return mu == 0 ? x : mu == 1 ? y : mu == 2 ? z : t;
  }

  /// The place in this rank's storage.
  STAPLER_HD int index() const { return index_in(0, geometry_->rows()); }

  STAPLER_HD int row() const { return row_; }

  /// The place in a store of so many rows, where this site's row is moved by `shift`.
  STAPLER_HD int index_in(int shift, int rows) const {
    return may_lie_apart_ ? geometry_->place(row_ + shift, local_[0], rows)
                          : index_ + shift * geometry_->row_length();
  }

  /// 0 if x + y + z + t is even, else 1.
  STAPLER_HD int parity() const { return ((*this)[0] + (*this)[1] + (*this)[2] + (*this)[3]) & 1; }

  STAPLER_HD const Geometry& geometry() const { return *geometry_; }

  /// The site `steps` further in direction mu, around the periodic boundary as often as need be.
  STAPLER_HD Site hop(int mu, int steps) const {
    const int from = local(mu);
    const int last = geometry_->period(mu) - 1;  // -1 towards ghosts, so that nothing wraps
    int to = from;
    for (int i = 0; i < steps; ++i) to = to == last ? 0 : to + 1;
    for (int i = 0; i > steps; --i) to = to == 0 ? last : to - 1;
    Site there = *this;
    STAPLER_UNROLL
    for (int nu = 0; nu < 4; ++nu) there.local_[nu] = nu == mu ? to : there.local_[nu];
    there.row_ += (to - from) * geometry_->row_stride(mu);
    there.index_ += (to - from) * geometry_->stride(mu);
    return there;
  }

  /// The same site, for a kernel that is compiled only for lattices whose ghosts never lie apart.
  STAPLER_HD Site within_rows() const {
    Site same = *this;
    same.may_lie_apart_ = false;
    return same;
  }

  /// Makes the compiler work out this site's addresses afresh. A long kernel that returns to its
  /// own site would otherwise keep them from its start, and spill registers for them.
  STAPLER_HD void forget_addresses() {
#ifdef __CUDA_ARCH__
    if (!may_lie_apart_) asm volatile("" : "+r"(index_));
#endif
  }

  /// Whether the site lies beyond the rank's own in direction mu.
  STAPLER_HD bool ghost_in(int mu) const {
    return static_cast<unsigned>(local(mu)) >=
           static_cast<unsigned>(geometry_->local_extents()[mu]);
  }

  /// Whether the site is the rank's own, or a ghost that a halo of this reach fills.
  STAPLER_HD bool within(Reach reach) const {
    int crossed = 0;
    bool near = true;
    STAPLER_UNROLL
    for (int nu = 0; nu < 4; ++nu) {
      const int at = local_[nu];
      const int beyond = at < 0 ? -at : at + 1 - geometry_->local_extents()[nu];
      crossed += static_cast<int>(beyond > 0);
      near = near && beyond <= reach.depth;
    }
    return near && (crossed <= 1 || reach.corners == Corners::yes);
  }

  /// The fourth corner of the parallelogram with this site and two that it reaches in different
  /// directions. It is cheaper than a hop from either.
  STAPLER_HD Site corner(const Site& a, const Site& b) const {
    Site there = a;
    STAPLER_UNROLL
    for (int nu = 0; nu < 4; ++nu) there.local_[nu] += b.local_[nu] - local_[nu];
    there.row_ += b.row_ - row_;
    there.index_ += b.index_ - index_;
    return there;
  }

 private:
  const Geometry* geometry_;
  Coordinates local_;
  int row_, index_;  // a kernel uses one of them, and the compiler drops the other
  bool may_lie_apart_ = true;
};

namespace detail {

/// What the fast copy of a hot kernel gets. Its other copy is seldom run, and keeps loops rolled
/// where that costs it little, which shortens every compilation.
struct FastSite : Site {};

template <class S>
inline constexpr bool is_fast = std::is_same_v<S, FastSite>;

}  // namespace detail

/// The place of a site in the natural order of the whole lattice.
STAPLER_HD std::uint64_t site_number(Site x) {
  return natural_index<std::uint64_t>(x.coordinates(), x.geometry().extents());
}

/// A number for each link of the whole lattice, which keys its random numbers and names it in
/// reports.
STAPLER_HD std::uint64_t link_number(Site x, int mu) { return 4 * site_number(x) + mu; }

}  // namespace stapler
