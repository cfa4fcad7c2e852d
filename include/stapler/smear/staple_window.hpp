// Work space for fattening. Its two intermediate fields have twelve matrices a site each, which in
// full would be five times the size of the input. So the three passes advance together through the
// lattice, a window of slices at a time, each a slice behind the one before, and nothing is
// computed twice.
#pragma once

#include <algorithm>

#include "stapler/field/shared_exponent.hpp"
#include "stapler/field/storage.hpp"
#include "stapler/lattice/lattice.hpp"
#include "stapler/lattice/sweep.hpp"

namespace stapler::detail {

/// `width` slices across the direction `axis`, which is z or t.
struct Window {
  int axis;
  int width;
};

/// The window for a lattice. Moving along z leaves whole columns in time to the sweep, which suits
/// L2 best. The width is the least that hides the tails of its launches, while the work space stays
/// within 5/8 of its full size. Small lattices, where memory is no concern, go in one piece.
inline Window choose_window(const Geometry& geometry) {
  constexpr int whole_below = 100'000;
  constexpr int sites_per_launch = 500'000;
  const int axis = geometry.extent(2) < 24 && geometry.extent(3) > geometry.extent(2) ? 3 : 2;
  const int extent = geometry.extent(axis);
  if (geometry.volume() < whole_below) return {axis, extent};
  const int wanted = std::max(8, sites_per_launch / (geometry.volume() / extent) + 1);
  return {axis, std::max(2, std::min(wanted, extent * 5 / 8 - 4) / 2 * 2)};
}

/// Holds three matrices for each link of the latest width + 2 slices. It also keeps the first two
/// slices, which the next pass needs again when it comes round the periodic boundary.
template <class Stored>
class StapleRing {
  using Real = typename Stored::Real;
  using Memory = Layout<WithCodec<Stored, SharedExponent>, 12>;

 public:
  static std::size_t size(const Geometry& geometry, Window window) {
    const std::int64_t slice = geometry.volume() / geometry.extent(window.axis);
    return Memory::size(slice * slots(geometry, window));
  }

  /// `first` is the coordinate of the slice that is written first.
  StapleRing(Real* data, const Geometry& geometry, Window window, int first)
      : data_(data),
        axis_(window.axis),
        extent_(geometry.extent(axis_)),
        first_(first % extent_),
        stride_(geometry.stride(axis_)),
        time_shift_(axis_ == 3 ? 0 : (slots(geometry, window) - extent_) * stride_),
        ring_(window.width + 2) {}

  /// One of the three matrices of each link, as the middle of a staple.
  struct Part {
    using Group = General;
    const StapleRing& ring;
    int i;

    STAPLER_HD Matrix<Real> operator()(Site x, int mu) const {
      return Memory::load(ring.part(i), ring.index(x), mu);
    }
  };

  STAPLER_HD Part operator[](int i) const { return {*this, i}; }

  STAPLER_HD void store(Site x, int mu, int i, const Matrix<Real>& value) const {
    Memory::store(part(i), index(x), mu, value);
  }

 private:
  static constexpr int kept = 2;

  static int slots(const Geometry& geometry, Window window) {
    return std::min(geometry.extent(window.axis), kept + window.width + 2);
  }

  STAPLER_HD Real* part(int i) const { return data_ + i * 4 * Memory::matrix_reals; }

  STAPLER_HD int index(Site x) const {
    const int coordinate = axis_ == 3 ? x[3] : x[2];
    int age = coordinate - first_ - kept;
    if (coordinate < first_) age += extent_;
    const int slot = kept + age - ring_.quotient(age < 0 ? 0 : age) * ring_.value();
    return x.index() + (slot - coordinate) * stride_ + x[3] * time_shift_;
  }

  Real* data_;
  int axis_, extent_, first_, stride_, time_shift_;
  Divisor ring_;
};

}  // namespace stapler::detail
