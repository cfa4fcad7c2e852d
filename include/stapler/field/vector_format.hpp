// How a vector field stores a site's vector.
#pragma once

#include "stapler/field/packing.hpp"
#include "stapler/math/spinor.hpp"

namespace stapler {

/// The policy of a field with 2 or 4 spins in precision P, or with coarse_kind(Nc) for them.
template <int Spins, class P>
struct WithSpins {};

namespace detail {

/// What stands for the spins of a coarse field, which has 2 Nc numbers a site.
STAPLER_HD constexpr int coarse_kind(int colours) { return -colours; }

/// A coarse vector is too long for a thread, which takes a chunk of it for a site of its own.
template <class T>
using Chunk = Array<Complex<T>, 4>;
template <int Spins>
inline constexpr int chunks_in = Spins < 0 ? -Spins / 2 : 1;

/// What a thread has of a field: a site's vector, or a chunk. It has so many complex numbers.
template <class T, int Spins>
using SiteVector = std::conditional_t<
    (Spins < 0), Chunk<T>,
    std::conditional_t<Spins == 1, ColourVector<T>, SpinVector<T, (Spins < 0 ? 1 : Spins)>>>;
template <int Spins>
inline constexpr int numbers_in = Spins < 0 ? 4 : 3 * Spins;

template <class P, int Spins>
struct PackedVector : Packing<P, 2 * numbers_in<Spins>> {
  using Numbers = Packing<P, 2 * numbers_in<Spins>>;
  using Value = SiteVector<typename Numbers::Real, Spins>;
  static constexpr int spins = Spins;

  STAPLER_HD static Words<Numbers::size> pack(const Value& v) {
    return Numbers::pack(bit_cast<Array<typename Numbers::Real, 2 * numbers_in<Spins>>>(v));
  }
  STAPLER_HD static Value unpack(const Words<Numbers::size>& words) {
    return bit_cast<Value>(Numbers::unpack(words));
  }
};

template <class P>
struct VectorFormat : PackedVector<P, 1> {};

template <int Spins, class P>
struct VectorFormat<WithSpins<Spins, P>> : PackedVector<P, Spins> {};

/// A colour vector in the 16 bytes that 16-bit numbers and a norm would take. An exponent in place
/// of the norm leaves 20 bits for each.
///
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
  using Plain = Half;
  using Value = ColourVector<float>;
  static constexpr Precision precision = Precision::half;
  static constexpr int size = 4, spins = 1;
  using Layout = Records<size>;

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

template <class P>
inline constexpr double vector_bytes = 4 * VectorFormat<P>::size;

template <class P>
inline constexpr int spins_of = VectorFormat<P>::spins;

template <class P>
inline constexpr int chunks_of = chunks_in<spins_of<P>>;

template <class P>
inline constexpr int level_of = static_cast<int>(VectorFormat<P>::precision);

/// The policy for so many spins in precision P.
template <int Spins, class P>
using PolicyFor = std::conditional_t<Spins == spins_of<P>, P, WithSpins<Spins, P>>;

/// The same vectors in double.
template <class P>
using Wide = PolicyFor<spins_of<P>, double>;

/// The vectors of all sources on one parity.
template <class P>
struct ParityVectors {
  using Format = VectorFormat<P>;
  typename Format::Layout records;

  STAPLER_HD explicit operator bool() const { return records.data != nullptr; }
  STAPLER_HD ParityVectors from(int source) const { return {records.from(source)}; }

  STAPLER_HD typename Format::Value operator()(int site, int source) const {
    return Format::unpack(records.load(site, source));
  }

  template <class Value>
  STAPLER_HD void store(int site, int source, const Value& v) const {
    records.store(site, source, Format::pack(precision_cast<RealOf<P>>(v)));
  }

  double bytes() const { return records.data ? vector_bytes<P> : 0; }
};

}  // namespace detail
}  // namespace stapler
