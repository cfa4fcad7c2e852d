// The only __global__ functions of the library: they run a body, or sum its values.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "stapler/backend/cuda_stream.cuh"

namespace stapler::detail {

/// From compute capability 9.0, a kernel's blocks are placed while the kernel before it drains,
/// which hides the launch gap. They wait here until that kernel's results are visible.
__device__ inline void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

template <int Threads, int Resident, class Body>
__global__ void __launch_bounds__(Threads, Resident) run_body(const __grid_constant__ Body body) {
  await_previous_kernel();
  body(static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
}

template <int Threads, int Resident, class Body, class Value>
__global__ void __launch_bounds__(Threads, Resident)
    sum_body(const __grid_constant__ Body body, Value* block_sums) {
  using Reduce = cub::BlockReduce<Value, Threads>;
  __shared__ typename Reduce::TempStorage shared;
  await_previous_kernel();
  const Value mine = body(static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
  const Value sum = Reduce(shared).Sum(mine);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
}

/// The body that gathers the blocks' sums into one block.
template <class Value>
struct GatherSums {
  static constexpr int threads = 512;
  const Value* sums;
  int count;

  __device__ Value operator()(int /*block*/, int thread) const {
    Value sum{};
#pragma unroll 8
    for (int i = thread; i < count; i += threads) sum = sum + sums[i];
    return sum;
  }
};

template <auto Kernel, class... Arguments>
void launch_kernel(const CudaStream& stream, int blocks, int threads, const Arguments&... args) {
  if (blocks == 0) return;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.stream = stream.get();

  // Only code that was compiled with the wait above may start early.
  static const bool waits = [] {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, Kernel), "load a kernel (was it built for this GPU?)");
    return attributes.ptxVersion >= 90;
  }();
  cudaLaunchAttribute early_start{};
  early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_start.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &early_start;
  config.numAttrs = waits ? 1 : 0;
  check(cudaLaunchKernelEx(&config, Kernel, args...), "launch a kernel");
}

}  // namespace stapler::detail
