#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "stapler/field/checkerboard.hpp"

namespace stapler::detail {

/// `Count` numbers from -1 to 1, laid end to end in `Size` words, whose bits they share as evenly
/// as they can, up to what the mantissa can take. The last bits of the first `Flags` numbers are
/// flags.
///
/// A number is read by putting its bits under the exponent of 2 and subtracting 3, with no mask:
/// the bits below it become its least significant ones. Packing goes from the bottom up and allows
/// for them, so each number is still right to half of its last place.
template <class Real, int Count, int Size, int Flags = 0>
class FixedPoint {
  static constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  static constexpr int room = 32 * Size < mantissa * Count ? 32 * Size : mantissa * Count;

  /// The first bit of number i.
  STAPLER_HD static int start(int i) { return i * room / Count; }

 public:
  STAPLER_HD static Real get(const Words<Size>& words, int i) {
    const int end = start(i + 1);
    if constexpr (sizeof(Real) == 4) {
      if (end % 16 == 0 && end - start(i) <= 16)
        return raised_half_word(words[(end - 1) / 32], 1 - end / 16 % 2) - 257;
    }
    constexpr int head = sizeof(Real) == 8 ? 12 : 9;
    const std::uint32_t high = shift_in(1U << (head - 2), window(words, end), 32 - head);
    if constexpr (sizeof(Real) == 8) {
      return bit_cast<double>(std::uint64_t{high} << 32 | window(words, end - 20)) - 3;
    } else {
      return bit_cast<float>(high) - 3;
    }
  }

  STAPLER_HD static unsigned flags(const Words<Size>& words) {
    unsigned all = 0;
    STAPLER_UNROLL
    for (int i = 0; i < Flags; ++i) all |= (words[start(i) / 32] >> start(i) % 32 & 1) << i;
    return all;
  }

  STAPLER_HD static Words<Size> pack(const Array<double, Count>& values, unsigned flags = 0) {
    Words<Size> words{};
    STAPLER_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i < Flags) words[start(i) / 32] |= (flags >> i & 1) << start(i) % 32;
      const int first = start(i) + (i < Flags ? 1 : 0), end = start(i + 1);
      const auto steps = static_cast<double>(std::uint64_t{1} << (end - first - 1));
      const double nearest = std::rint((values[i] - get(words, i)) * steps);
      const auto field =
          static_cast<std::uint64_t>(std::fmin(std::fmax(nearest, 0.0), 2 * steps - 1));
      STAPLER_UNROLL
      for (int w = first / 32; 32 * w < end; ++w)
        words[w] |= static_cast<std::uint32_t>(32 * w <= first ? field << (first - 32 * w)
                                                               : field >> (32 * w - first));
    }
    return words;
  }

 private:
  /// The 32 bits below bit `end`.
  STAPLER_HD static std::uint32_t window(const Words<Size>& words, int end) {
    if (end <= 0) return 0;
    const int high = (end - 1) / 32;
    return shift_in(words[high], high > 0 ? words[high - 1] : 0, 32 * (high + 1) - end);
  }

  STAPLER_HD static std::uint32_t shift_in(std::uint32_t high, std::uint32_t low, int shift) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(low, high, shift);
#else
    return static_cast<std::uint32_t>((std::uint64_t{high} << 32 | low) << shift >> 32);
#endif
  }
};

}  // namespace stapler::detail
