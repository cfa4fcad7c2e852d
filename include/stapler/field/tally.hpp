// Lets a kernel count the links to which something happened, and name the first.
#pragma once

#include <string>

#include "stapler/lattice/lattice.hpp"
#include "stapler/lattice/site.hpp"

namespace stapler::detail {

struct Tally {
  Counter count;
  Counter not_first;  // the complement of the least link number, so that all zeros means none

  STAPLER_HD void add(Site x, int mu) {
    atomic_increment(count);
    atomic_max(not_first, ~Counter{link_number(x, mu)});
  }

  friend Tally operator+(Tally a, Tally b) {
    return {a.count + b.count, std::max(a.not_first, b.not_first)};
  }

  /// "site (1, 0, 2, 3)"
  std::string first_site(const Geometry& geometry) const {
    const Coordinates x =
        natural_coordinates(static_cast<std::int64_t>(~not_first / 4), geometry.extents());
    return concat("site (", x[0], ", ", x[1], ", ", x[2], ", ", x[3], ")");
  }

  /// "site (1, 0, 2, 3) in direction t"
  std::string first(const Geometry& geometry) const {
    return first_site(geometry) + " in direction " + "xyzt"[~not_first % 4];
  }
};

/// A struct of tallies in the back end's memory, zero at first.
template <class Backend, class Counts>
class DeviceCounts {
 public:
  explicit DeviceCounts(const Context<Backend>& context)
      : context_(context), counts_(context.template allocate<Counts>(1)) {
    stream_->fill(get(), 0, sizeof(Counts));
  }

  Counts* get() const { return counts_.data(); }

  /// After this, read() does not wait for kernels that are queued later.
  void close() {
    stream_ = &context_.lane(0).stream;
    stream_->wait_for(context_.backend().stream());
  }

  /// Of all ranks. Other streams that count must have joined the main one.
  Counts read() const {
    Counts counts{};
    context_.backend().fetch(*stream_, &counts, get(), sizeof(Counts));
    return context_.ranks().sum(counts);
  }

 private:
  Context<Backend> context_;
  Buffer<Backend, Counts> counts_;
  typename Backend::Stream* stream_ = &context_.backend().stream();
};

}  // namespace stapler::detail
