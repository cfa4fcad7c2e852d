#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "stapler/field/checkerboard.hpp"

namespace stapler::detail {

/// `Count` numbers from -1 to 1, laid end to end in `Size` words above some `Spare` bits, with as
/// many bits each as there is room for and the mantissa can take.
///
/// A number is read by putting its bits under the exponent of 2 and subtracting 3, with no mask:
/// the bits below it become its least significant ones. Packing goes from the bottom up and allows
/// for them, so each number is still right to half of its last place.
template <class Real, int Count, int Size, int Spare = 0>
class FixedPoint {
  static constexpr int mantissa = std::numeric_limits<Real>::digits - 1;
  static constexpr int room = (32 * Size - Spare) / Count;
  static constexpr int bits = room < mantissa ? room : mantissa;

 public:
  STAPLER_HD static Real get(const Words<Size>& words, int i) {
    if constexpr (bits == 16 && Spare == 0 && sizeof(Real) == 4) {
      // Whole bytes take one shuffle, which puts them under the exponent of 256.
      const std::uint32_t word = words[i / 2];
      return bit_cast<float>(i % 2 == 0 ? pick_bytes<0x7610>(word, 0x43800000)
                                        : pick_bytes<0x7632>(word, 0x43800000)) -
             257;
    }
    const int end = Spare + (i + 1) * bits;
    constexpr int head = sizeof(Real) == 8 ? 12 : 9;
    const std::uint32_t high = shift_in(1U << (head - 2), window(words, end), 32 - head);
    if constexpr (sizeof(Real) == 8) {
      return bit_cast<double>(std::uint64_t{high} << 32 | window(words, end - 20)) - 3;
    } else {
      return bit_cast<float>(high) - 3;
    }
  }

  STAPLER_HD static Words<Size> pack(const Array<double, Count>& values, std::uint32_t spare = 0) {
    constexpr auto steps = static_cast<double>(std::uint64_t{1} << (bits - 1));
    Words<Size> words{{spare}};
    STAPLER_UNROLL
    for (int i = 0; i < Count; ++i) {
      const double nearest = std::rint((values[i] - get(words, i)) * steps);
      const auto field =
          static_cast<std::uint64_t>(std::fmin(std::fmax(nearest, 0.0), 2 * steps - 1));
      const int start = Spare + i * bits;
      STAPLER_UNROLL
      for (int w = start / 32; 32 * w < start + bits; ++w)
        words[w] |= static_cast<std::uint32_t>(32 * w <= start ? field << (start - 32 * w)
                                                               : field >> (32 * w - start));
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
