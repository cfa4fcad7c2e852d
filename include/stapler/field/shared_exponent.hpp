#pragma once

#include <cstdint>

#include "stapler/core/bits.hpp"
#include "stapler/field/codec.hpp"

namespace stapler::detail {

/// A real's bits as four quarters. The top one holds the sign and most or all of the exponent.
template <class T>
struct Quarters;

template <>
struct Quarters<float> {
  /// In high_word(): where the exponent starts, and the highest mantissa bit below the top quarter.
  static constexpr int exponent_shift = 23;
  static constexpr int top_bit_kept = 22;

  STAPLER_HD static std::uint32_t high_word(float x) { return bit_cast<std::uint32_t>(x); }
  STAPLER_HD static float from_high_word(std::uint32_t word) { return bit_cast<float>(word); }

  /// x with its top quarter replaced by quarter Q of y.
  template <int Q>
  STAPLER_HD static float with_top(float x, float y) {
    return from_high_word(pick_bytes<0x4210 + 0x1000 * Q>(high_word(x), high_word(y)));
  }

  /// The number whose quarters, from the lowest, are the top ones of a, b, c and d.
  STAPLER_HD static float from_tops(float a, float b, float c, float d) {
    return from_high_word(pick_bytes<0x5410>(pick_bytes<0x73>(high_word(a), high_word(b)),
                                             pick_bytes<0x73>(high_word(c), high_word(d))));
  }
};

template <>
struct Quarters<double> {
  static constexpr int exponent_shift = 20;
  static constexpr int top_bit_kept = 15;

  STAPLER_HD static std::uint32_t high_word(double x) { return word(x, 1); }
  STAPLER_HD static double from_high_word(std::uint32_t high) { return join(0, high); }

  template <int Q>
  STAPLER_HD static double with_top(double x, double y) {
    return join(word(x, 0), pick_bytes<Q % 2 == 0 ? 0x5410 : 0x7610>(word(x, 1), word(y, Q / 2)));
  }

  STAPLER_HD static double from_tops(double a, double b, double c, double d) {
    return join(pick_bytes<0x7632>(word(a, 1), word(b, 1)),
                pick_bytes<0x7632>(word(c, 1), word(d, 1)));
  }

 private:
  STAPLER_HD static std::uint32_t word(double x, int i) {
    return static_cast<std::uint32_t>(bit_cast<std::uint64_t>(x) >> 32 * i);
  }
  STAPLER_HD static double join(std::uint32_t low, std::uint32_t high) {
    return bit_cast<double>(std::uint64_t{high} << 32 | low);
  }
};

/// Any matrix in the room of 14 reals, for work space whose traffic bounds a kernel. The numbers of
/// one matrix have no use for 18 exponents. Adding one large offset to them all makes their top
/// quarters equal, so these need not be stored, and the top quarters of 14 numbers are free to
/// carry the other 4 and the offset.
///
/// The error of a number is at most 7.2e-15 (double) or 2.4e-7 (float) of the largest one. A matrix
/// with an infinity, a NaN or a number near overflow comes back as NaN.
struct SharedExponent {
  using Holds = General;
  static constexpr int reals = 14;

  template <class T>
  STAPLER_HD static Array<T, reals> pack(const Matrix<T>& m) {
    using Q = Quarters<T>;
    const auto values = leading_reals<18>(m);
    const T offset = offset_for(values);
    const auto shifted = [&](int i) { return values[i] + offset; };
    Array<T, reals> stored;
    STAPLER_UNROLL
    for (int i = 0; i < 4; ++i) {
      stored[3 * i] = Q::template with_top<0>(shifted(3 * i), shifted(14 + i));
      stored[3 * i + 1] = Q::template with_top<1>(shifted(3 * i + 1), shifted(14 + i));
      stored[3 * i + 2] = Q::template with_top<2>(shifted(3 * i + 2), shifted(14 + i));
    }
    stored[12] = Q::template with_top<2>(shifted(12), offset);
    stored[13] = Q::template with_top<3>(shifted(13), offset);
    return stored;
  }

  template <class T>
  STAPLER_HD static Matrix<T> unpack(const Array<T, reals>& stored) {
    using Q = Quarters<T>;
    const T offset = Q::from_tops(0, 0, stored[12], stored[13]);
    Array<T, 18> values;
    STAPLER_UNROLL
    for (int i = 0; i < 14; ++i) values[i] = Q::template with_top<3>(stored[i], offset) - offset;
    STAPLER_UNROLL
    for (int i = 0; i < 4; ++i) {
      values[14 + i] =
          Q::from_tops(stored[3 * i], stored[3 * i + 1], stored[3 * i + 2], offset) - offset;
    }
    return from_leading_reals<18>(values.begin());
  }

 private:
  /// A power of two with the highest stored bit set: the middle of the range that those bits span.
  template <class T>
  STAPLER_HD static T offset_for(const Array<T, 18>& values) {
    using Q = Quarters<T>;
    constexpr std::uint32_t magnitude = 0x7fffffff;
    constexpr std::uint32_t infinite = magnitude >> Q::exponent_shift;
    std::uint32_t largest = 0;
    STAPLER_UNROLL
    for (int i = 0; i < 18; ++i) {
      const std::uint32_t size = Q::high_word(values[i]) & magnitude;
      largest = size > largest ? size : largest;
    }
    // The 4 leaves room for the largest number to round up.
    const std::uint32_t exponent =
        ((largest + 4) >> Q::exponent_shift) + (Q::exponent_shift - Q::top_bit_kept + 1);
    return Q::from_high_word((exponent < infinite ? exponent : infinite) << Q::exponent_shift |
                             1U << Q::top_bit_kept);
  }
};

}  // namespace stapler::detail
