// Products on a GPU's tensor cores. Kernels that use them have a plain twin for the CPU.
#pragma once

#include "stapler/core/array.hpp"
#include "stapler/core/bits.hpp"

namespace stapler::detail {

/// Two floats as pairs of bfloat16: what they round to, and what that leaves. It keeps 16 bits.
struct SplitPair {
  std::uint32_t high = 0, low = 0;

  SplitPair() = default;
  STAPLER_HD SplitPair(float first, float second) : high(rounded(first, second)) {
    low = rounded(first - bit_cast<float>(high << 16), second - bit_cast<float>(high & 0xffff0000));
  }

  STAPLER_HD friend SplitPair operator-(SplitPair pair) {
    pair.high ^= 0x80008000;
    pair.low ^= 0x80008000;
    return pair;
  }

 private:
  STAPLER_HD static std::uint32_t rounded([[maybe_unused]] float first,
                                          [[maybe_unused]] float second) {
    std::uint32_t pair = 0;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
#endif
    return pair;
  }
};

/// A warp adds a 16x16 matrix times each of `Count` 16x8 ones to `sums`, in three products that
/// leave out low times low.
///
/// With g = lane / 4 and t = lane % 4, a lane has pair t and then pair t + 4 of: rows g and g + 8
/// in turn in `a`, and column g in `b`. Its sums are columns 2t and 2t + 1 of row g, and then of
/// row g + 8.
template <int Count>
STAPLER_HD void add_tensor_products([[maybe_unused]] Array<Array<float, 4>, Count>& sums,
                                    [[maybe_unused]] const Array<SplitPair, 4>& a,
                                    [[maybe_unused]] const Array<Array<SplitPair, 2>, Count>& b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto add = [&](std::uint32_t SplitPair::* left, std::uint32_t SplitPair::* right) {
    STAPLER_UNROLL
    for (int i = 0; i < Count; ++i) {
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
          "{%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
          : "r"(a[0].*left), "r"(a[1].*left), "r"(a[2].*left), "r"(a[3].*left), "r"(b[i][0].*right),
            "r"(b[i][1].*right));
    }
  };
  add(&SplitPair::high, &SplitPair::high);
  add(&SplitPair::high, &SplitPair::low);
  add(&SplitPair::low, &SplitPair::high);
#endif
}

}  // namespace stapler::detail
