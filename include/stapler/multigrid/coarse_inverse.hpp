// X⁻¹ and Ŷ = X⁻¹ Y, for the even-odd form of a coarse operator.
#pragma once

#include "stapler/multigrid/coarse_terms.hpp"

namespace stapler::detail {

/// A site's X while it is inverted in place. Column k is eliminated with row pivots[k], and then
/// holds column pivots[k] of the inverse, whose row i is in row pivots[i].
template <int Nc>
struct Elimination {
  static constexpr int size = 2 * Nc;
  Array<Array<Complex<double>, size>, size> a;
  Array<int, size> pivots;
  /// The inverse of that permutation, with -1 for a row that is not yet used.
  Array<int, size> steps;
};

/// Gauss-Jordan elimination with partial pivoting, in double, by a thread block for each site.
template <int Nc, class M>
struct InvertSites {
  static constexpr int size = 2 * Nc, threads = 256, phases = 1 + 3 * size;
  /// Past this ratio of pivots, not four digits of the inverse are right.
  static constexpr double worst_ratio = 1e12;
  struct Tile {
    Array<Complex<double>, size> row, column;
    double least, largest;
  };

  Sweep sweep;
  CoarseTerms<Nc, M> terms;
  Elimination<Nc>* sites;
  Tally* singular;

  STAPLER_HD void operator()(Tile& tile, int block, int phase, int thread) const {
    Elimination<Nc>& e = sites[block];
    const int k = (phase - 1) / 3;
    if (phase == 0) {
      for (int n = thread; n < size * size / 16; n += threads) {
        const int i = n / (size / 4), j = n % (size / 4);
        const Block<double> found = terms.block(sweep.site(block), -1, i, j);
        STAPLER_UNROLL
        for (int m = 0; m < 16; ++m) e.a[4 * i + m / 4][4 * j + m % 4] = found[m / 4][m % 4];
      }
      for (int i = thread; i < size; i += threads) e.steps[i] = -1;
    } else if (phase % 3 == 1) {
      if (thread == 0) choose_pivot(tile, e, block, k);
    } else if (phase % 3 == 2) {
      const auto& row = e.a[e.pivots[k]];
      for (int i = thread; i < size; i += threads) {
        tile.row[i] = (i == k ? Complex<double>{1, 0} : row[i]) / row[k];
        tile.column[i] = e.a[i][k];
      }
    } else {
      const int pivot = e.pivots[k];
      for (int n = thread; n < size * size; n += threads) {
        const int i = n / size, j = n % size;
        e.a[i][j] = i == pivot ? tile.row[j]
                               : add_product(j == k ? Complex<double>{} : e.a[i][j],
                                             -tile.column[i], tile.row[j]);
      }
    }
  }

 private:
  STAPLER_HD void choose_pivot(Tile& tile, Elimination<Nc>& e, int block, int k) const {
    int best = -1;
    double pivot = 0;
    STAPLER_UNROLL_BY(4)
    for (int i = 0; i < size; ++i) {
      const double candidate = std::fabs(e.a[i][k].re) + std::fabs(e.a[i][k].im);
      if (e.steps[i] >= 0 || (best >= 0 && !(candidate > pivot))) continue;
      best = i;
      pivot = candidate;
    }
    e.pivots[k] = best;
    e.steps[best] = k;
    tile.least = k == 0 || !(pivot > tile.least) ? pivot : tile.least;
    tile.largest = k == 0 ? pivot : std::fmax(pivot, tile.largest);
    if (k == size - 1 && !(tile.least * worst_ratio > tile.largest))
      singular->add(sweep.site(block), 0);
  }
};

/// The blocks that are stored for the inverses.
template <int Nc>
struct InverseBlocks {
  const Elimination<Nc>* sites;
  bool symmetric;

  STAPLER_HD Block<double> operator()(Site x, int /*slot*/, int i, int j) const {
    const Elimination<Nc>& e = sites[natural_index<int>(x.local(), x.geometry().local_extents())];
    const Block<double> found =
        block_of([&](int r, int c) { return e.a[e.pivots[4 * i + r]][e.steps[4 * j + c]]; });
    return symmetric ? times_coarse_gamma5<Nc>(i, found) : found;
  }
};

/// Those of Ŷ, from terms whose site matrix is X⁻¹.
template <int Nc, class M>
struct HatBlocks {
  CoarseTerms<Nc, M> terms;

  STAPLER_HD Block<double> operator()(Site x, int hop, int i, int j) const {
    Block<double> sum{};
    STAPLER_NO_UNROLL
    for (int k = 0; k < Nc / 2; ++k) {
      const Block<double> left = terms.block(x, -1, i, k), right = terms.block(x, hop, k, j);
      STAPLER_UNROLL
      for (int n = 0; n < 16; ++n)
        sum[n / 4] = add_product(sum[n / 4], left[n / 4][n % 4], right[n % 4]);
    }
    return sum;
  }
};

template <class Backend, int Nc, class M>
STAPLER_COLD CoarseMatrices<Backend, Nc, M> inverse_of_sites(const Lattice<Backend>& lattice,
                                                             const CoarseTerms<Nc, M>& terms) {
  using Invert = InvertSites<Nc, M>;
  const Geometry& geometry = lattice.geometry();
  const auto sites = lattice.context().template allocate<Elimination<Nc>>(geometry.local_volume());
  const DeviceCounts<Backend, Tally> counts(lattice.context());
  const Sweep sweep(geometry, Region::own(geometry), SiteOrder::natural());
  Backend::template launch_phases<Invert::threads, 2>(
      lattice.context().backend().stream(), sweep.size(),
      Invert{sweep, terms, sites.data(), counts.get()});
  if (const Tally singular = counts.read(); singular.count > 0)
    throw InvalidArgument(concat("X is singular at ", singular.count, " site(s), the first being ",
                                 singular.first_site(geometry)));
  return {lattice, 1, terms.symmetric, InverseBlocks<Nc>{sites.data(), terms.symmetric},
          "the inverse of X"};
}

}  // namespace stapler::detail
