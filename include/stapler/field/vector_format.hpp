// The three precisions of colour vectors.
#pragma once

#include "stapler/field/checkerboard.hpp"
#include "stapler/math/vector.hpp"

namespace stapler {

/// Fixed point, in the 16 bytes that six 16-bit numbers and a float norm would take. An exponent in
/// place of the norm leaves 20 bits for each. Arithmetic is in float.
struct Half {};

/// Half, float or double, as a run-time choice.
enum class Precision : std::uint8_t { half, single, full };

inline const char* to_string(Precision precision) {
  return precision == Precision::half     ? "half"
         : precision == Precision::single ? "single"
                                          : "double";
}

namespace detail {

template <class P>
struct VectorFormat {
  static_assert(std::is_same_v<P, double> || std::is_same_v<P, float>,
                "a vector's precision is double, float or stapler::Half");
  using Real = P;
  static constexpr Precision precision = sizeof(P) == 8 ? Precision::full : Precision::single;
  static constexpr int size = sizeof(ColourVector<P>) / 4;

  STAPLER_HD static Words<size> pack(const ColourVector<P>& v) { return bit_cast<Words<size>>(v); }
  STAPLER_HD static ColourVector<P> unpack(const Words<size>& words) {
    return bit_cast<ColourVector<P>>(words);
  }
};

/// With `base` a power of four, 2.5 base is added to each number, which brings all six between base
/// and 4 base. Their floats then share the top byte, so reading one takes a byte shuffle and a
/// subtraction. Three words hold the next 16 bits of each, and the fourth that byte and 4 more bits
/// of each. The 4 bits below those are a neighbour's, for which packing allows.
///
/// A number's error is at most 6e-6 of the site's largest. Sites below 1e-37 become zero, and those
/// above 1e37 or with a NaN become NaN.
template <>
struct VectorFormat<Half> {
  using Real = float;
  static constexpr Precision precision = Precision::half;
  static constexpr int size = 4;

  STAPLER_HD static Words<size> pack(const ColourVector<float>& v) {
    const auto reals = bit_cast<Array<float, 6>>(v);
    std::uint32_t largest = 0;
    STAPLER_UNROLL
    for (int i = 0; i < 6; ++i) {
      const std::uint32_t magnitude = bit_cast<std::uint32_t>(reals[i]) & 0x7fffffff;
      largest = magnitude > largest ? magnitude : largest;
    }
    if (largest >= 0x7e000000) return {{~0U, ~0U, ~0U, 0x7fffffff}};
    // The least base of which the largest number is under 1.499 times.
    const std::uint32_t base = (largest + 0x00c02000) & top_byte;
    Array<std::uint32_t, 6> bits;
    std::uint32_t last = base;
    std::uint32_t below = 0;
    STAPLER_UNROLL
    for (int i = 0; i < 6; ++i) {
      const float raised = base == 0 ? 0 : reals[i] + 2.5F * bit_cast<float>(base);
      bits[i] = bit_cast<std::uint32_t>(raised) + 8 - below;
      below = bits[i] >> 4 & 15;
      last += below << 4 * i;
    }
    return {{pick_bytes<0x6521>(bits[0], bits[1]), pick_bytes<0x6521>(bits[2], bits[3]),
             pick_bytes<0x6521>(bits[4], bits[5]), last}};
  }

  STAPLER_HD static ColourVector<float> unpack(const Words<size>& words) {
    const std::uint32_t odd = words[3];
    const std::uint32_t even = (odd & top_byte) | (odd << 4 & ~top_byte);
    const auto number = [base = bit_cast<float>(odd & top_byte)](std::uint32_t raised) {
      return bit_cast<float>(raised) - 2.5F * base;
    };
    return {
        {{number(pick_bytes<0x7104>(words[0], even)), number(pick_bytes<0x7324>(words[0], odd))},
         {number(pick_bytes<0x7105>(words[1], even)), number(pick_bytes<0x7325>(words[1], odd))},
         {number(pick_bytes<0x7106>(words[2], even)), number(pick_bytes<0x7326>(words[2], odd))}}};
  }

 private:
  static constexpr std::uint32_t top_byte = 0xff000000;
};

/// What kernels compute in.
template <class P>
using RealOf = typename VectorFormat<P>::Real;

/// The vectors of all sources on one parity.
template <class P>
struct ParityVectors {
  using Format = VectorFormat<P>;
  Records<Format::size> records;

  STAPLER_HD explicit operator bool() const { return records.data != nullptr; }
  STAPLER_HD ParityVectors from(int source) const { return {records.from(source)}; }

  STAPLER_HD ColourVector<RealOf<P>> operator()(int site, int source) const {
    return Format::unpack(records.load(site, source));
  }

  template <class T>
  STAPLER_HD void store(int site, int source, const ColourVector<T>& v) const {
    records.store(site, source, Format::pack(precision_cast<RealOf<P>>(v)));
  }
};

}  // namespace detail
}  // namespace stapler
