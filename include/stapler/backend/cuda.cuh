#pragma once

#include <nvtx3/nvToolsExt.h>

#include <cstring>
#include <string>

#include "stapler/backend/common.hpp"
#include "stapler/backend/cuda_kernels.cuh"

namespace stapler {

/// The CUDA back end: one GPU, one stream for kernels, and a memory pool of its own.
class Cuda {
 public:
  static constexpr const char* name = "cuda";
  static constexpr bool shares_host_memory = false;
  using Stream = detail::CudaStream;

  STAPLER_COLD Cuda(const ContextOptions& options, int node_rank)
      : device_(choose_device(options, node_rank)),
        clock_(options.profile ? std::make_unique<detail::CudaClock>() : nullptr),
        stream_(device_, 0, clock_.get()) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device_};
    cudaMemPool_t pool = nullptr;
    detail::check(cudaMemPoolCreate(&pool, &properties), "create a memory pool");
    pool_.reset(pool);
    std::uint64_t keep_all = std::numeric_limits<std::uint64_t>::max();
    detail::check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
                  "configure the memory pool");

    detail::check(cudaDeviceGetAttribute(&processors_, cudaDevAttrMultiProcessorCount, device_),
                  "count the multiprocessors");
    std::size_t free = 0;
    std::size_t total = 0;
    detail::check(cudaMemGetInfo(&free, &total), "read the size of its memory");
    memory_ = MemoryMeter(std::min(options.memory_limit, total));
    result_.reset(allocate_pinned(result_bytes));
    if (!result_) throw OutOfMemory("out of pinned host memory");
  }

  /// Whether this machine has a GPU and a driver for it.
  static bool available() {
    int count = 0;
    return succeeded(cudaGetDeviceCount(&count)) && count > 0;
  }

  std::string device_name() const {
    cudaDeviceProp properties{};
    detail::check(cudaGetDeviceProperties(&properties, device_), "describe the GPU");
    return properties.name;
  }

  int processors() const { return processors_; }

  Residence locate(const void* data) const {
    cudaPointerAttributes where{};
    detail::check(cudaPointerGetAttributes(&where, data), "locate an array");
    if (where.type == cudaMemoryTypeUnregistered) return Residence::pageable;
    const bool here = where.type != cudaMemoryTypeHost && where.device == device_;
    return here ? Residence::device : Residence::pinned;
  }

  Stream& stream() { return stream_; }

  /// A stream whose small kernels go ahead of the main stream's, so that copies never starve.
  Stream make_copy_stream() const { return {device_, -1, clock_.get()}; }

  MemoryMeter& memory() { return memory_; }

  bool profiles() const { return clock_ != nullptr; }
  std::vector<KernelProfile> take_profile() { return clock_->take(); }

  /// NVTX ranges, which cost next to nothing unless a profiler listens.
  static void begin_range(const char* label) { nvtxRangePushA(label); }
  static void end_range() { nvtxRangePop(); }

  /// Null if there is no room. Both calls take effect in the order of the main stream.
  void* allocate(std::size_t bytes, Source source) {
    void* data = nullptr;
    if (source == Source::driver) trim();
    const auto status = source == Source::pool
                            ? cudaMallocFromPoolAsync(&data, bytes, pool_.get(), stream_.get())
                            : cudaMalloc(&data, bytes);
    if (status != cudaErrorMemoryAllocation) detail::check(status, "allocate memory");
    return succeeded(status) ? data : nullptr;
  }
  void release(void* data) noexcept { cudaFreeAsync(data, stream_.get()); }

  /// Gives the pool's idle memory back to the driver.
  void trim() {
    stream_.synchronize();
    detail::check(cudaMemPoolTrimTo(pool_.get(), 0), "trim the memory pool");
  }

  static void* allocate_pinned(std::size_t bytes) {
    void* data = nullptr;
    return succeeded(cudaHostAlloc(&data, bytes, cudaHostAllocPortable)) ? data : nullptr;
  }
  static void release_pinned(void* data) noexcept { cudaFreeHost(data); }

  /// Queues body(block, thread). `Resident` blocks will fit on a multiprocessor at once.
  template <int MaxThreads, int Resident, class Body>
  static void launch(Stream& stream, int blocks, int threads, const Body& body) {
    detail::launch_kernel<detail::run_body<MaxThreads, Resident, Body>>(stream, blocks, threads,
                                                                        body);
  }

  /// Blocks that work on a tile in phases, as the CPU's back end describes them.
  template <int Threads, int Resident, class Body>
  static void launch_phases(Stream& stream, int blocks, const Body& body) {
    detail::launch_kernel<detail::phased_body<Threads, Resident, Body>>(stream, blocks, Threads,
                                                                        body);
  }

  /// Waits for the stream, and copies the start of a buffer to the host. A kernel hands over a few
  /// words 4 µs sooner than a copy engine.
  STAPLER_OUTLINE void fetch(Stream& stream, void* to, const void* from, std::size_t bytes) {
    if (bytes > result_bytes || bytes % 4 != 0) {
      stream.copy(to, from, bytes);
      return stream.synchronize();
    }
    using Copy = detail::CopyWords;
    launch<Copy::threads, 1>(
        stream, 1, Copy::threads,
        Copy{static_cast<std::uint32_t*>(result_.get()), static_cast<const std::uint32_t*>(from),
             static_cast<int>(bytes / 4)});
    stream.synchronize();
    std::memcpy(to, result_.get(), bytes);
  }

  /// Whether such a body was compiled for a GPU that has the products of tensor.hpp.
  template <class Body>
  static bool has_tensor_cores() {
    return detail::compiled_for<detail::phased_body<Body::threads, Body::resident, Body>>() >= 80;
  }

  /// A function that queues the same kernels as work() does, at a fraction of the host's time. The
  /// work may only launch kernels on the main stream.
  STAPLER_OUTLINE std::function<void()> record(const std::function<void()>& work) {
    if (clock_) return work;  // a graph would hide its kernels from the profile
    return [this, graph = stream_.capture(work)] {
      detail::check(cudaGraphLaunch(graph.get(), stream_.get()), "launch a graph");
    };
  }

  /// Sums body(block, thread) within each block, and calls body.finish(block, sum) if body.sums().
  /// This and the next two are defined in cuda_sum.cuh.
  template <int Threads, int Resident, class Body>
  static void sum_blocks(Stream& stream, int blocks, const Body& body);

  /// The sum of body(block, thread), in a fixed order.
  template <int Threads, int Resident, class Body>
  auto sum(int blocks, const Body& body);

  /// Blocks that share a tile, as the CPU's back end describes them.
  template <int Threads, int Resident, class Body>
  static void launch_teams(Stream& stream, int blocks, const Body& body);

 private:
  static constexpr std::size_t largest_sum = 1024, result_bytes = 4096;

  /// Clears an expected failure, so that the application's own checks do not find it.
  static bool succeeded(cudaError_t status) {
    if (status != cudaSuccess) cudaGetLastError();
    return status == cudaSuccess;
  }

  static int choose_device(const ContextOptions& options, int node_rank) {
    int count = 0;
    detail::check(cudaGetDeviceCount(&count), "find a GPU");
    const int device = options.device.value_or(node_rank % std::max(count, 1));
    if (device < 0 || device >= count) {
      throw DeviceError(detail::concat("there is no GPU ", device, ": this machine has ", count));
    }
    return device;
  }

  int device_;
  int processors_ = 0;
  std::unique_ptr<detail::CudaClock> clock_;
  Stream stream_;
  detail::CudaOwner<cudaMemPool_t, cudaMemPoolDestroy> pool_;
  detail::CudaOwner<void*, cudaFreeHost> result_;
  MemoryMeter memory_;
};

}  // namespace stapler
