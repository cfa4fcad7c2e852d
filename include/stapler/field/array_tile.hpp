#pragma once

#include "stapler/backend/common.hpp"

namespace stapler::detail {

/// Entries of an application's array on their way through shared memory, so that a warp writes one
/// run of the array.
template <class T, int Entries, int Reals>
struct ArrayTile {
  static_assert(Entries % 32 == 0);
  /// An odd length spreads the rows over the banks.
  Array<Array<T, Reals | 1>, Entries> rows;
  Array<T*, Entries> places;

  STAPLER_HD void put(int entry, T* place, const Array<T, Reals>& reals) {
    STAPLER_UNROLL
    for (int i = 0; i < Reals; ++i) rows[entry][i] = reals[i];
    places[entry] = place;
  }

  /// One of `Entries` threads' share in writing the leading reals of the first entries.
  STAPLER_HD void write(int thread, int entries, int reals = Reals) const {
    STAPLER_UNROLL_BY(6)
    for (int i = 0; i < Reals; ++i) {
      const unsigned n = (thread / 32 * Reals + i) * 32 + thread % 32;
      const int entry = n / Reals, real = n % Reals;
      if (entry < entries && real < reals) global_memory(places[entry])[real] = rows[entry][real];
    }
  }
};

}  // namespace stapler::detail
