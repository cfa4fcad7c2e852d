#pragma once

#include <cstdint>
#include <cstring>

#include "stapler/core/annotations.hpp"

namespace stapler::detail {

template <class To, class From>
STAPLER_HD To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Four of the bytes of a (0 to 3) and b (4 to 7), named by the hexadecimal digits of Selector.
template <unsigned Selector>
STAPLER_HD std::uint32_t pick_bytes(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
  return __byte_perm(a, b, Selector);
#else
  const auto byte = [&](unsigned i) {
    const unsigned source = Selector >> 4 * i & 7;
    return ((source < 4 ? a : b) >> 8 * (source % 4) & 0xff) << 8 * i;
  };
  return byte(0) | byte(1) | byte(2) | byte(3);
#endif
}

/// 256 + n / 32768, for the low (0) or the high (1) 16 bits n of a word.
STAPLER_HD float raised_half_word(std::uint32_t word, int which) {
  return bit_cast<float>(which == 0 ? pick_bytes<0x7610>(word, 0x43800000)
                                    : pick_bytes<0x7632>(word, 0x43800000));
}

}  // namespace stapler::detail
