// MILC version 5: a binary header of 96 bytes, then 32-bit links, all in one byte order.
#pragma once

#include "stapler/io/parse.hpp"

namespace stapler::detail::milc {

inline constexpr std::int32_t magic = 20103;
inline constexpr std::size_t date_bytes = 64;
inline constexpr std::size_t order_offset = 84;
inline constexpr std::size_t sums_offset = 88;

STAPLER_COLD inline FileHeader read_header(const InputFile& file, ByteOrder order) {
  const std::string start = file.read(sums_offset, 0);
  FileHeader header;
  header.format = FileFormat::milc;
  header.byte_order = order;
  for (int mu = 0; mu < 4; ++mu)
    header.extents[mu] = from_bytes<std::int32_t>(start, 4 + 4 * mu, order);

  std::uint64_t offset = sums_offset;
  if (from_bytes<std::int32_t>(start, order_offset, order) != 0) {
    header.site_list_offset = offset;
    offset += std::uint64_t{4} * checked_volume(file, header.extents);
  }
  const std::string sums = file.read(8, offset);
  header.sums =
      Sums{{from_bytes<std::uint32_t>(sums, 0, order), from_bytes<std::uint32_t>(sums, 4, order)}};
  header.data_offset = offset + 8;
  require_data_fill_file(file, header);
  return header;
}

STAPLER_COLD inline Envelope envelope(const FileHeader& header, Sums sums) {
  const ByteOrder order = header.byte_order;
  std::string bytes = to_bytes(magic, order);
  for (const std::int32_t extent : header.extents) bytes += to_bytes(extent, order);
  bytes += padded("undated", date_bytes) + to_bytes(std::int32_t{0}, order);
  return {bytes + to_bytes(sums[0], order) + to_bytes(sums[1], order), ""};
}

}  // namespace stapler::detail::milc
