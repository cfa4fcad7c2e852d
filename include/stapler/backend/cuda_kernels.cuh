// The kernel that runs a body, and its launch.
#pragma once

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

template <int Threads, int Resident, class Body>
__global__ void __launch_bounds__(Threads, Resident)
    phased_body(const __grid_constant__ Body body) {
  __shared__ typename Body::Tile tile;
  await_previous_kernel();
  STAPLER_UNROLL_BY((Body::phases <= 4 ? Body::phases : 1))
  for (int phase = 0; phase < Body::phases; ++phase) {
    if (phase > 0) __syncthreads();
    body(tile, static_cast<int>(blockIdx.x), phase, static_cast<int>(threadIdx.x));
  }
}

struct CopyWords {
  static constexpr int threads = 128;
  std::uint32_t* to;
  const std::uint32_t* from;
  int count;

  STAPLER_HD void operator()(int /*block*/, int thread) const {
    STAPLER_NO_UNROLL
    for (int i = thread; i < count; i += threads) to[i] = from[i];
  }

  double bytes() const { return 8.0 * count; }
};

/// The compute capability that a kernel was compiled for, as 90 for 9.0.
template <auto Kernel>
int compiled_for() {
  static const int version = [] {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, Kernel), "load a kernel (was it built for this GPU?)");
    return attributes.ptxVersion;
  }();
  return version;
}

/// `kernel` takes the body as its one argument.
STAPLER_OUTLINE inline void queue_kernel(const CudaStream& stream, const void* kernel, int compiled,
                                         int blocks, int threads, const void* body,
                                         KernelCall call) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(threads);
  config.stream = stream.get();

  cudaLaunchAttribute early_start{};
  early_start.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early_start.val.programmaticStreamSerializationAllowed = 1;
  config.attrs = &early_start;
  // Only code that was compiled with the wait above may start early.
  config.numAttrs = stream.generation() >= 9 && compiled >= 90 ? 1 : 0;
  void* argument = const_cast<void*>(body);
  if (stream.clock()) stream.clock()->start(config.stream, call);
  const cudaError_t status = cudaLaunchKernelExC(&config, kernel, &argument);
  if (stream.clock()) stream.clock()->stop(config.stream);
  check(status, "launch a kernel");
}

template <auto Kernel, class Body>
void launch_kernel(const CudaStream& stream, int blocks, int threads, const Body& body) {
  if (blocks == 0) return;
  queue_kernel(stream, reinterpret_cast<const void*>(Kernel), compiled_for<Kernel>(), blocks,
               threads, &body, stream.clock() ? call_of(body, blocks) : KernelCall{});
}

}  // namespace stapler::detail
