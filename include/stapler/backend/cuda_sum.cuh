// The CUDA back end's sums. They stand apart because CUB adds four seconds to a compilation, which
// a program without sums need not pay.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "stapler/backend/cuda.cuh"

namespace stapler {
namespace detail {

template <int Threads, int Resident, class Body>
__global__ void __launch_bounds__(Threads, Resident) sum_body(const __grid_constant__ Body body) {
  using Value = decltype(body(0, 0));
  using Reduce = cub::BlockReduce<Value, Threads>;
  __shared__ typename Reduce::TempStorage shared;
  await_previous_kernel();
  const auto block = static_cast<int>(blockIdx.x);
  const Value mine = body(block, static_cast<int>(threadIdx.x));
  if (!body.sums()) return;
  const Value sum = Reduce(shared).Sum(mine);
  if (threadIdx.x == 0) body.finish(block, sum);
}

template <int Threads, int Resident, class Body>
__global__ void __launch_bounds__(Threads, Resident) team_body(const __grid_constant__ Body body) {
  __shared__ typename Body::Tile tile;
  using Value = decltype(body(tile, 0, 0, 0));
  await_previous_kernel();
  const auto block = static_cast<int>(blockIdx.x);
  const auto thread = static_cast<int>(threadIdx.x);
  body.fill(tile, block, thread);
  __syncthreads();
  for (int item = same_in_warp(thread / 32); item < body.items(block); item += Threads / 32) {
    // Otherwise the compiler would load the tile into registers ahead of the loop, and spill them.
    asm volatile("" ::: "memory");
    if constexpr (std::is_void_v<Value>) {
      body(tile, block, item, thread % 32);
    } else {
      const Value mine = body(tile, block, item, thread % 32);
      if (!body.sums()) continue;
      __shared__
          typename cub::WarpReduce<Value>::TempStorage shared[Threads / 32];  // NOLINT(*-c-arrays)
      const Value sum = cub::WarpReduce<Value>(shared[thread / 32]).Sum(mine);
      if (thread % 32 == 0) body.finish(block, item, sum);
    }
  }
}

/// The body that gathers the blocks' sums into one block.
template <class Value>
struct GatherSums {
  static constexpr int threads = 512;
  const Value* sums;
  int count;

  STAPLER_HD Value operator()(int /*block*/, int thread) const {
    return strided_sum<threads>(sums, count, thread);
  }
};

}  // namespace detail

template <int Threads, int Resident, class Body>
void Cuda::sum_blocks(Stream& stream, int blocks, const Body& body) {
  detail::launch_kernel<detail::sum_body<Threads, Resident, Body>>(stream, blocks, Threads, body);
}

template <int Threads, int Resident, class Body>
void Cuda::launch_teams(Stream& stream, int blocks, const Body& body) {
  detail::launch_kernel<detail::team_body<Threads, Resident, Body>>(stream, blocks, Threads, body);
}

template <int Threads, int Resident, class Body>
auto Cuda::sum(int blocks, const Body& body) {
  using Value = decltype(body(0, 0));
  using Gather = detail::GatherSums<Value>;
  static_assert(sizeof(Value) <= largest_sum, "too many numbers in one sum");
  if (blocks == 0) return Value{};

  const auto sums = detail::borrow<Value>(*this, blocks);
  if (!sums) throw memory_.exhausted(blocks * sizeof(Value), "");
  auto* result = static_cast<Value*>(result_.get());
  sum_blocks<Threads, Resident>(stream_, blocks, detail::KeepSums<Body, Value>{body, sums.get()});
  sum_blocks<Gather::threads, 1>(stream_, 1,
                                 detail::KeepSums<Gather, Value>{{sums.get(), blocks}, result});
  stream_.synchronize();
  return Value(*result);
}

}  // namespace stapler
