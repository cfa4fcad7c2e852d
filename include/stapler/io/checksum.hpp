// The formats' checksums. Each is a sum over sites that can be taken in any order.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstring>

#include "stapler/io/file_info.hpp"

namespace stapler::detail {

inline std::uint32_t rotate_left(std::uint32_t value, unsigned bits) {
  return value << bits | value >> (-bits & 31);
}

inline Sums combine(FileFormat format, Sums a, Sums b) {
  if (format == FileFormat::nersc) return {{a[0] + b[0], 0}};
  return {{a[0] ^ b[0], a[1] ^ b[1]}};
}

/// The share of one site, whose bytes are as in the file and which is number `place` in it.
inline Sums site_sums(const FileHeader& header, const std::byte* site, std::uint64_t place) {
  const auto words = static_cast<unsigned>(header.site_bytes() / 4);
  const auto word = [&](std::size_t i) {
    std::uint32_t value = 0;
    std::memcpy(&value, site + 4 * i, 4);
    return header.byte_order == ByteOrder::big ? __builtin_bswap32(value) : value;
  };
  Sums sums{};
  if (header.format == FileFormat::nersc) {
    for (unsigned i = 0; i < words; ++i) sums[0] += word(i);
  } else if (header.format == FileFormat::milc) {
    unsigned by29 = place * words % 29;
    unsigned by31 = place * words % 31;
    for (unsigned i = 0; i < words; ++i) {
      sums[0] ^= rotate_left(word(i), by29);
      sums[1] ^= rotate_left(word(i), by31);
      by29 = by29 == 28 ? 0 : by29 + 1;
      by31 = by31 == 30 ? 0 : by31 + 1;
    }
  } else {
    const auto crc =
        static_cast<std::uint32_t>(crc32(0, reinterpret_cast<const Bytef*>(site), 4 * words));
    sums = {{rotate_left(crc, place % 29), rotate_left(crc, place % 31)}};
  }
  return sums;
}

}  // namespace stapler::detail
