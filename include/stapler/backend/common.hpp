// What the two back ends share. A back end offers streams, memory, and five ways to run a body,
// which is a trivially copyable functor: `launch`, `sum_blocks`, `sum`, `launch_teams` and
// `launch_phases`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "stapler/backend/profile.hpp"
#include "stapler/core/array.hpp"
#include "stapler/core/bits.hpp"
#include "stapler/core/error.hpp"

namespace stapler {

struct ContextOptions {
  /// The CUDA device number. By default the ranks of a node take its GPUs in turn.
  std::optional<int> device{};
  /// The most bytes that fields and work space may take together.
  std::size_t memory_limit = std::numeric_limits<std::size_t>::max();
  /// Whether to time every kernel, for profile_table().
  bool profile = false;
};

/// Memory from the pool is quick to get, but CUDA-aware MPI libraries cannot share it with others.
enum class Source { pool, driver };

/// Where an application's array lives, as a back end sees it.
enum class Residence {
  device,   ///< kernels can use it as it is
  pinned,   ///< the copy engines can
  pageable  ///< it has to pass through pinned memory
};

/// Counts the bytes that a back end has handed out.
class MemoryMeter {
 public:
  explicit MemoryMeter(std::size_t capacity = 0) : capacity_(capacity) {}

  std::size_t in_use() const { return in_use_; }
  std::size_t peak() const { return peak_; }
  std::size_t spare() const { return capacity_ - in_use_; }
  void reset_peak() { peak_ = in_use_; }

  /// Throws unless `bytes` more would fit.
  void require(std::size_t bytes) const {
    if (bytes > spare()) throw exhausted(bytes, "");
  }

  STAPLER_COLD OutOfMemory exhausted(std::size_t bytes, const char* remark) const {
    return OutOfMemory{detail::concat("out of memory: ", size_text(bytes), " needed, with ",
                                      size_text(in_use_), " of ", size_text(capacity_),
                                      " in use by this context", remark)};
  }

  void add(std::size_t bytes) {
    in_use_ += bytes;
    peak_ = std::max(peak_, in_use_);
  }
  void remove(std::size_t bytes) { in_use_ -= bytes; }

 private:
  static std::string size_text(std::size_t bytes) {
    const bool large = bytes >= 1'000'000'000;
    return detail::concat(std::fixed, std::setprecision(1),
                          static_cast<double>(bytes) / (large ? 1e9 : 1e6), large ? " GB" : " MB");
  }

  std::size_t capacity_;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
};

/// A store whose cache line is the first to be evicted, which leaves L2 to the neighbours that a
/// stencil will read again.
template <class T>
STAPLER_HD void store_streaming(T* at, const T& value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
    __stcs(reinterpret_cast<::int4*>(at), detail::bit_cast<::int4>(value));
    return;
  }
#endif
  *at = value;
}

/// A load of data that will not be needed again soon.
template <class T>
STAPLER_HD T load_streaming(const T* at) {
#ifdef __CUDA_ARCH__
  using Word =
      std::conditional_t<sizeof(T) == 16, ::int4, std::conditional_t<sizeof(T) == 8, ::int2, int>>;
  return detail::bit_cast<T>(__ldcs(reinterpret_cast<const Word*>(at)));
#else
  return *at;
#endif
}

/// Brings data into a GPU's L2, where it then outlasts streaming loads.
STAPLER_HD void prefetch([[maybe_unused]] const void* at) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L2 [%0];" : : "l"(at));
#endif
}

/// Whether the thread is in one of the first blocks that a GPU starts for its kernel.
STAPLER_HD bool in_first_blocks([[maybe_unused]] unsigned count) {
#ifdef __CUDA_ARCH__
  return blockIdx.x < count;
#else
  return false;
#endif
}

/// A pointer into a field. The compiler cannot tell that of one that has passed through a tile.
template <class T>
STAPLER_HD T* global_memory(T* at) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(at));
#endif
  return at;
}

/// A value that all threads of a warp share. Knowing that, the compiler keeps what follows from it
/// in the warp's own registers. Every thread of the warp must call it.
STAPLER_HD int same_in_warp(int value) {
#ifdef __CUDA_ARCH__
  value = __shfl_sync(~0U, value, 0);
#endif
  return value;
}

/// Calls add(i) for i from 0 to Terms - 1, each of which adds to `sum`, an aggregate of floats. If
/// there are as many `Sharers`, which are the threads of a warp that lie 32 / Sharers apart, each
/// takes one term. The result says whether this is the thread that is to use the sum.
template <int Sharers, int Terms, class Sum, class Add>
STAPLER_HD bool share_sum([[maybe_unused]] Sum& sum, Add add) {
#ifdef __CUDA_ARCH__
  if constexpr (Sharers == Terms) {
    const int term = static_cast<int>(threadIdx.x) % 32 / (32 / Sharers);
    add(term);
    auto reals = detail::bit_cast<Array<float, sizeof(Sum) / sizeof(float)>>(sum);
    STAPLER_UNROLL
    for (int apart = 32 / Sharers; apart < 32; apart *= 2) {
      STAPLER_UNROLL
      for (float& real : reals.items) real += __shfl_xor_sync(~0U, real, apart);
    }
    sum = detail::bit_cast<Sum>(reals);
    return term == 0;
  } else
#endif
  {
    STAPLER_NO_UNROLL
    for (int i = 0; i < Terms; ++i) add(i);
    return true;
  }
}

namespace detail {

/// Pool memory for the length of a call, which the meter does not count. Null if there is no room.
template <class T, class Backend>
auto borrow(Backend& backend, std::size_t count) {
  const auto give_back = [&backend](T* data) { backend.release(data); };
  return std::unique_ptr<T, decltype(give_back)>(
      static_cast<T*>(backend.allocate(count * sizeof(T), Source::pool)), give_back);
}

/// The body for sum_blocks that stores each block's sum.
template <class Body, class Value>
struct KeepSums {
  using ProfiledAs = Body;
  Body body;
  Value* block_sums;

  double bytes(int blocks) const { return bytes_of_many(body, blocks); }
  STAPLER_HD Value operator()(int block, int thread) const { return body(block, thread); }
  STAPLER_HD static bool sums() { return true; }
  STAPLER_HD void finish(int block, const Value& sum) const { block_sums[block] = sum; }
};

/// A thread's share of the sum of an array.
template <int Threads, class Value>
STAPLER_HD Value strided_sum(const Value* values, int count, int thread) {
  Value sum{};
  STAPLER_UNROLL_BY(8)
  for (int i = thread; i < count; i += Threads) sum = sum + values[i];
  return sum;
}

}  // namespace detail

/// Integer atomics commute, so kernels that use them still give the same bits on every run.
using Counter = unsigned long long;

STAPLER_HD void atomic_increment(Counter& counter) {
#ifdef __CUDA_ARCH__
  atomicAdd(&counter, Counter{1});
#else
  __atomic_fetch_add(&counter, 1, __ATOMIC_RELAXED);
#endif
}

STAPLER_HD void atomic_max(Counter& counter, Counter value) {
#ifdef __CUDA_ARCH__
  if (value > counter) atomicMax(&counter, value);
#else
  Counter seen = __atomic_load_n(&counter, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(&counter, &seen, value, true,
                                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

}  // namespace stapler
