// The CUDA back end's sums. They stand apart because CUB adds four seconds to a compilation, which
// a program without sums need not pay.
#pragma once

#include <cub/block/block_reduce.cuh>

#include "stapler/backend/cuda.cuh"

namespace stapler {
namespace detail {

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

}  // namespace detail

template <int Threads, int Resident, class Body>
auto Cuda::sum(int blocks, const Body& body) {
  using Value = decltype(body(0, 0));
  using Gather = detail::GatherSums<Value>;
  static_assert(sizeof(Value) <= largest_sum, "too many numbers in one sum");
  if (blocks == 0) return Value{};

  const std::size_t bytes = blocks * sizeof(Value);
  const auto give_back = [this](Value* data) { release(data); };
  const std::unique_ptr<Value, decltype(give_back)> sums(
      static_cast<Value*>(allocate(bytes, Source::pool)), give_back);
  if (!sums) throw memory_.exhausted(bytes, "");
  auto* result = static_cast<Value*>(result_.get());
  detail::launch_kernel<detail::sum_body<Threads, Resident, Body, Value>>(stream_, blocks, Threads,
                                                                          body, sums.get());
  detail::launch_kernel<detail::sum_body<Gather::threads, 1, Gather, Value>>(
      stream_, 1, Gather::threads, Gather{sums.get(), blocks}, result);
  stream_.synchronize();
  return Value(*result);
}

}  // namespace stapler
