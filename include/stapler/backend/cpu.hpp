#pragma once

#include <unistd.h>

#include <chrono>
#include <cstring>
#include <functional>
#include <new>
#include <string>
#include <vector>

#include "stapler/backend/common.hpp"
#include "stapler/backend/parallel_copy.hpp"

namespace stapler {

/// The OpenMP back end. Blocks are shared out among the cores, and a block's threads run as a loop.
class Cpu {
 public:
  static constexpr const char* name = "cpu";
  static constexpr bool shares_host_memory = true;

  /// Work on the CPU is done when its call returns, so a stream has nothing to order.
  struct Stream {
    static void copy(void* to, const void* from, std::size_t n) {
      detail::parallel_copy(to, from, n);
    }
    static void fill(void* data, int byte, std::size_t n) { std::memset(data, byte, n); }
    static void wait_for(Stream& /*other*/) {}
    static void synchronize() {}
    static void drain() noexcept {}

    /// Null unless kernels are to be timed.
    detail::KernelLog* log;
  };

  Cpu(const ContextOptions& options, int /*node_rank*/)
      : memory_(std::min(options.memory_limit, static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) *
                                                                        sysconf(_SC_PAGESIZE)))),
        stream_{options.profile ? &log_ : nullptr} {}

  static bool available() { return true; }
  static std::string device_name() { return "CPU"; }
  /// The fewest blocks that keep the device busy.
  static int processors() { return 64; }
  static Residence locate(const void* /*data*/) { return Residence::device; }

  Stream& stream() { return stream_; }
  Stream make_copy_stream() const { return stream_; }
  MemoryMeter& memory() { return memory_; }

  bool profiles() const { return stream_.log != nullptr; }
  std::vector<KernelProfile> take_profile() { return log_.take(); }
  static void begin_range(const char* /*name*/) {}
  static void end_range() {}

  /// Null if there is no room.
  static void* allocate(std::size_t bytes, Source /*source*/ = {}) {
    return operator new(bytes, alignment, std::nothrow);
  }
  static void release(void* data) noexcept { operator delete(data, alignment); }
  static void trim() {}
  static void* allocate_pinned(std::size_t bytes) { return allocate(bytes); }
  static void release_pinned(void* data) noexcept { release(data); }

  template <int MaxThreads, int Resident, class Body>
  static void launch(Stream& stream, int blocks, int threads, const Body& body) {
    for_each_block(stream, blocks, body, [&](int block) {
      for (int thread = 0; thread < threads; ++thread) body(block, thread);
    });
  }

  /// Sums body(block, thread) within each block, and calls body.finish(block, sum) if body.sums().
  template <int Threads, int Resident, class Body>
  static void sum_blocks(Stream& stream, int blocks, const Body& body) {
    for_each_block(stream, blocks, body, [&](int block) {
      decltype(body(0, 0)) total{};
      for (int thread = 0; thread < Threads; ++thread) total = total + body(block, thread);
      if (body.sums()) body.finish(block, total);
    });
  }

  /// A block's threads call body.fill(tile, block, thread) on the Body::Tile that they share. Then
  /// each of body.items(block) goes to one warp, whose threads call body(tile, block, item, lane).
  /// If that returns a value and body.sums(), the warp's sum goes to body.finish(block, item, sum).
  ///
  /// The tile begins as NaNs, and odd blocks fill it backwards, so that tests find a wrong use of
  /// it.
  template <int Threads, int Resident, class Body>
  static void launch_teams(Stream& stream, int blocks, const Body& body) {
    for_each_block(stream, blocks, body, [&](int block) {
      typename Body::Tile tile;
      std::memset(&tile, 0xff, sizeof tile);
      for (int i = 0; i < Threads; ++i)
        body.fill(tile, block, block % 2 == 0 ? i : Threads - 1 - i);
      using Value = decltype(body(tile, 0, 0, 0));
      for (int item = 0; item < body.items(block); ++item) {
        if constexpr (std::is_void_v<Value>) {
          for (int lane = 0; lane < 32; ++lane) body(tile, block, item, lane);
        } else {
          Value total{};
          for (int lane = 0; lane < 32; ++lane) total = total + body(tile, block, item, lane);
          if (body.sums()) body.finish(block, item, total);
        }
      }
    });
  }

  /// A block's threads call body(tile, block, phase, thread) for each of Body::phases, with a
  /// barrier after each. Odd blocks take their threads backwards, and the tile begins as NaNs.
  template <int Threads, int Resident, class Body>
  static void launch_phases(Stream& stream, int blocks, const Body& body) {
    for_each_block(stream, blocks, body, [&](int block) {
      typename Body::Tile tile;
      std::memset(&tile, 0xff, sizeof tile);
      for (int phase = 0; phase < Body::phases; ++phase) {
        for (int i = 0; i < Threads; ++i)
          body(tile, block, phase, block % 2 == 0 ? i : Threads - 1 - i);
      }
    });
  }

  /// Waits for the stream, and copies the start of a buffer to the host.
  static void fetch(Stream& /*stream*/, void* to, const void* from, std::size_t bytes) {
    Stream::copy(to, from, bytes);
  }

  /// A function that queues the same kernels as work() does.
  static std::function<void()> record(const std::function<void()>& work) { return work; }

  /// The sum of body(block, thread), in an order that does not depend on the number of cores.
  template <int Threads, int Resident, class Body>
  auto sum(int blocks, const Body& body) {
    using Value = decltype(body(0, 0));
    std::vector<Value> partial(blocks);
    sum_blocks<Threads, Resident>(stream_, blocks,
                                  detail::KeepSums<Body, Value>{body, partial.data()});
    // Pairwise, so that the rounding error grows only with the logarithm of the volume.
    for (int step = 1; step < blocks; step *= 2) {
      for (int i = 0; i + step < blocks; i += 2 * step) partial[i] = partial[i] + partial[i + step];
    }
    return partial.empty() ? Value{} : partial[0];
  }

 private:
  template <class Body, class Run>
  static void for_each_block(Stream& stream, int blocks, const Body& body, const Run& run) {
    run_blocks(stream, blocks, stream.log ? detail::call_of(body, blocks) : detail::KernelCall{},
               &run, run_block<Run>);
  }

  template <class Run>
  STAPLER_HOST_WHOLE static void run_block(const void* run, int block) {
    (*static_cast<const Run*>(run))(block);
  }

  STAPLER_OUTLINE static void run_blocks(Stream& stream, int blocks, detail::KernelCall call,
                                         const void* run, void (*each)(const void*, int)) {
    const auto start = std::chrono::steady_clock::now();
#pragma omp parallel for schedule(static) if (blocks > 1)
    for (int block = 0; block < blocks; ++block) each(run, block);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    if (stream.log && blocks > 0) stream.log->add(call, seconds.count());
  }

  static constexpr std::align_val_t alignment{256};

  MemoryMeter memory_;
  detail::KernelLog log_;
  Stream stream_;
};

}  // namespace stapler
