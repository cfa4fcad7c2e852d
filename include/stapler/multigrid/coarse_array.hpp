// Between a coarse operator's matrices and an application's arrays, which hold them as
// [site][slot][row][column][re, im].
#pragma once

#include "stapler/field/link_array.hpp"
#include "stapler/multigrid/coarse_terms.hpp"

namespace stapler::detail {

/// An array that kernels can reach.
template <int Nc, class T>
struct DenseMatrices {
  Complex<T>* data;
  int slots;
  LinkOrder order;

  STAPLER_HD Complex<T>& operator()(Site x, int slot, int row, int column) const {
    const Extents& n = x.geometry().local_extents();
    const auto natural = natural_index<std::ptrdiff_t>(x.local(), n);
    const auto site = order == LinkOrder::natural
                          ? natural
                          : (natural + local_parity(x) * (n[0] * n[1] * n[2] * n[3])) / 2;
    return data[((site * slots + slot) * 2 * Nc + row) * 2 * Nc + column];
  }
};

/// The blocks that are stored for them.
template <int Nc, class T>
struct DenseBlocks {
  DenseMatrices<Nc, T> dense;
  bool symmetric;

  STAPLER_HD Block<double> operator()(Site x, int slot, int i, int j) const {
    const Block<double> found = block_of(
        [&](int r, int c) { return precision_cast<double>(dense(x, slot, 4 * i + r, 4 * j + c)); });
    return symmetric ? times_coarse_gamma5<Nc>(i, found) : found;
  }
};

/// A thread block writes out a matrix: X, or each of the eight Y.
template <int Nc, class M, class T>
struct UnpackMatrices {
  static constexpr int threads = 64, side = Nc / 2;
  Sweep sweep;
  CoarseTerms<Nc, M> terms;
  DenseMatrices<Nc, T> dense;

  STAPLER_HD void operator()(int block, int thread) const {
    const Site x = sweep.site(block / dense.slots);
    const int slot = block % dense.slots;
    for (int n = thread; n < side * side; n += threads) {
      const Block<double> found = terms.block(x, terms.site ? -1 : slot, n / side, n % side);
      STAPLER_UNROLL
      for (int m = 0; m < 16; ++m)
        dense(x, slot, n / side * 4 + m / 4, n % side * 4 + m % 4) =
            precision_cast<T>(found[m / 4][m % 4]);
    }
  }
};

/// An application's array, or its stand-in on the device if kernels cannot reach it.
template <class Backend, int Nc, class T>
class ReachableMatrices {
  using Real = std::remove_const_t<T>;

 public:
  STAPLER_COLD ReachableMatrices(const Lattice<Backend>& lattice, const LinkArray<T>& array,
                                 int slots, const char* name)
      : stream_(lattice.context().backend().stream()),
        theirs_(const_cast<Real*>(array.data[0])),
        reals_(std::size_t{8} * Nc * Nc * slots * lattice.geometry().local_volume()) {
    lattice.ranks().together([&] {
      require_plain_order(array, "matrices");
      if (array.size[0].value_or(reals_) == reals_) return;
      throw InvalidArgument(concat("the array of ", name, " has ", array.size[0].value_or(0),
                                   " reals, but ", slots, " matrices of ", 2 * Nc,
                                   " rows for each of ", lattice.geometry().local_volume(),
                                   " sites need ", reals_));
    });
    const bool direct = lattice.context().backend().locate(theirs_) == Residence::device;
    staging_ = lattice.context().template allocate<Real>(direct ? 0 : reals_);
    dense = {reinterpret_cast<Complex<Real>*>(direct ? theirs_ : staging_.data()), slots,
             array.order};
  }

  DenseMatrices<Nc, Real> dense;

  void upload() const {
    if (staging_.data()) stream_.copy(staging_.data(), theirs_, reals_ * sizeof(Real));
  }
  void download() const {
    if (staging_.data()) stream_.copy(theirs_, staging_.data(), reals_ * sizeof(Real));
    stream_.synchronize();
  }

 private:
  typename Backend::Stream& stream_;
  Real* theirs_;
  std::size_t reals_;
  Buffer<Backend, Real> staging_;
};

}  // namespace stapler::detail
