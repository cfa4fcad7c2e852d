// Sums for each source of a batch, which stay on the device until the host asks for them.
#pragma once

#include "stapler/lattice/lattice.hpp"
#include "stapler/lattice/mirror.hpp"
#ifdef __CUDACC__
#include "stapler/backend/cuda_sum.cuh"
#endif

namespace stapler {

/// Sources first .. first + count - 1 of a field.
struct Batch {
  int first, count;
};

namespace detail {

/// Where a launch's blocks put their sums: block b of row r at data[r * stride + b].
struct SumSlots {
  double* data;
  int stride;
};

template <class Finish>
struct GatherRows {
  static constexpr int threads = 256;
  SumSlots slots;
  int used, first_row;
  Finish then;

  STAPLER_HD double operator()(int block, int thread) const {
    return strided_sum<threads>(slots.data + std::ptrdiff_t{first_row + block} * slots.stride, used,
                                thread);
  }
  STAPLER_HD static bool sums() { return true; }
  STAPLER_HD void finish(int block, double sum) const { then(first_row + block, sum); }
};

struct StoreRow {
  double* totals;
  STAPLER_HD void operator()(int row, double sum) const { totals[row] = sum; }
};

/// Rows of sums, to which any number of launches add. The order of the terms is fixed.
template <class Backend>
class RowSums {
 public:
  /// Each row takes one of `segments` equal parts of the rank's sites.
  STAPLER_OUTLINE RowSums(const Lattice<Backend>& lattice, int rows, int segments = 1)
      : context_(lattice.context()),
        // A block has at least 32 sites. Each parity may be a core and eight slabs, which round up.
        stride_(lattice.geometry().local_volume() / segments / 32 + 18),
        partial_(context_.template allocate<double>(std::size_t{1} * rows * stride_)),
        totals_(context_, rows) {}

  SumSlots claim(int blocks) {
    return {partial_.data() + std::exchange(used_, used_ + blocks), stride_};
  }

  /// Of this rank. The rows then start afresh.
  STAPLER_OUTLINE const std::vector<double>& local_totals(Batch rows) {
    gather(rows, {partial_.data(), stride_}, std::exchange(used_, 0), StoreRow{totals_.device()});
    totals_.download();
    return totals_.host;
  }

  /// Queues then(row, its sum over all ranks) on the device. One rank does not wait for that.
  template <class Finish>
  void finish(Batch rows, const Finish& then) {
    if (context_.ranks().size() == 1)
      return gather(rows, {partial_.data(), stride_}, std::exchange(used_, 0), then);
    totals_.host = context_.ranks().sum(local_totals(rows));
    totals_.upload();
    gather(rows, {totals_.device(), 1}, 1, then);
  }

 private:
  template <class Finish>
  STAPLER_OUTLINE void gather(Batch rows, SumSlots slots, int used, const Finish& then) const {
    using Body = GatherRows<Finish>;
    Backend::template sum_blocks<Body::threads, 1>(context_.backend().stream(), rows.count,
                                                   Body{slots, used, rows.first, then});
  }

  Context<Backend> context_;
  int stride_, used_ = 0;
  Buffer<Backend, double> partial_;
  Mirror<Backend, double> totals_;
};

}  // namespace detail
}  // namespace stapler
