// Reads and writes the links of a file of any format, a span of sites at a time, in the host's byte
// order. Spans are shared out among the cores, since checksums cost more than a cached read.
#pragma once

#include <exception>
#include <vector>

#include "stapler/io/checksum.hpp"
#include "stapler/io/lime.hpp"
#include "stapler/io/milc.hpp"
#include "stapler/io/nersc.hpp"
#include "stapler/lattice/launch.hpp"

namespace stapler::detail {

/// Recognises the format by the first bytes, and checks the header against the size of the file.
inline FileHeader read_header(const InputFile& file, const std::optional<Extents>& given) {
  if (file.size() < 4)
    file.fail(file.size() == 0 ? "the file is empty" : "the file is too short to be a gauge file");
  const std::string start = file.read(std::min<std::uint64_t>(file.size(), 64), 0);
  const auto header = [&] {
    for (const ByteOrder order : {ByteOrder::big, ByteOrder::little}) {
      const auto magic = from_bytes<std::int32_t>(start, 0, order);
      if (magic == milc::magic) return milc::read_header(file, order);
      if (magic == 59354 || magic == 53546)
        file.fail("an old MILC format; only version 5 can be read");
    }
    if (from_bytes<std::uint32_t>(start, 0) == lime::magic) return lime::read_header(file, given);
    // An editor may have put a byte-order mark first.
    if (start.find(nersc::magic) <= 3) return nersc::read_header(file);
    file.fail("not a gauge file of a known format (MILC v5, NERSC, ILDG or SciDAC)");
  }();
  if (given && *given != header.extents) {
    file.fail("its lattice is ", to_string(header.extents), ", not ", to_string(*given));
  }
  return header;
}

/// Between the file's byte order and the host's, either way.
inline void swap_bytes(const FileHeader& header, std::byte* data, std::size_t bytes) {
  const auto swap_each = [&](auto word, auto swapped) {
    for (std::size_t at = 0; at < bytes; at += sizeof word) {
      std::memcpy(&word, data + at, sizeof word);
      word = swapped(word);
      std::memcpy(data + at, &word, sizeof word);
    }
  };
  if (header.byte_order == ByteOrder::little) return;
  if (header.precision == FilePrecision::bits64) {
    swap_each(std::uint64_t{}, [](std::uint64_t word) { return __builtin_bswap64(word); });
  } else {
    swap_each(std::uint32_t{}, [](std::uint32_t word) { return __builtin_bswap32(word); });
  }
}

/// Calls work(data, piece) on cache-sized pieces of a span, and combines the sums that it returns.
template <class Work>
Sums sum_over_pieces(const FileHeader& header, std::byte* data, Span sites, Work work) {
  constexpr int piece_sites = 256;
  Sums total{};
  std::exception_ptr failure;
#pragma omp parallel for schedule(static) if (sites.count > piece_sites)
  for (int at = 0; at < sites.count; at += piece_sites) {
    try {
      const Span piece{sites.first + at, std::min(piece_sites, sites.count - at)};
      const Sums sums = work(data + at * header.site_bytes(), piece);
#pragma omp critical(stapler_file_sums)
      total = combine(header.format, total, sums);
    } catch (...) {
#pragma omp critical(stapler_file_sums)
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return total;
}

inline Sums run_sums(const FileHeader& header, const std::byte* data, Span places) {
  Sums sums{};
  for (int i = 0; i < places.count; ++i) {
    sums = combine(header.format, sums,
                   site_sums(header, data + i * header.site_bytes(), places.first + i));
  }
  return sums;
}

class LinkReader {
 public:
  LinkReader(const InputFile& file, const FileHeader& header) : file_(file), header_(header) {
    if (header.site_list_offset) read_site_list(*header.site_list_offset);
  }

  void read(std::byte* data, Span sites) {
    const Sums sums = sum_over_pieces(header_, data, sites, [&](std::byte* to, Span piece) {
      if (places_.empty()) return read_run(to, piece);
      Sums scattered{};
      for (int i = 0; i < piece.count; ++i) {
        const Sums site = read_run(to + i * header_.site_bytes(), {places_[piece.first + i], 1});
        scattered = combine(header_.format, scattered, site);
      }
      return scattered;
    });
    sums_ = combine(header_.format, sums_, sums);
  }

  /// Of all that has been read.
  Sums sums() const { return sums_; }

 private:
  Sums read_run(std::byte* to, Span places) const {
    const std::size_t bytes = places.count * header_.site_bytes();
    file_.read(to, bytes, header_.data_offset + places.first * header_.site_bytes());
    const Sums sums = run_sums(header_, to, places);
    swap_bytes(header_, to, bytes);
    return sums;
  }

  void read_site_list(std::uint64_t offset) {
    const int volume = Geometry(header_.extents).volume();
    const std::string list = file_.read(std::size_t{4} * volume, offset);
    places_.assign(volume, -1);
    for (int place = 0; place < volume; ++place) {
      const auto site = from_bytes<std::int32_t>(list, std::size_t{4} * place, header_.byte_order);
      if (site < 0 || site >= volume || places_[site] >= 0)
        file_.fail("corrupt: its list of sites is not a permutation");
      places_[site] = place;
    }
  }

  const InputFile& file_;
  const FileHeader& header_;
  std::vector<int> places_;  // of each site in the file; empty for natural order
  Sums sums_{};
};

class LinkWriter {
 public:
  LinkWriter(const std::filesystem::path& path, FileHeader header)
      : file_(path), header_(std::move(header)) {
    header_.data_offset = envelope().before.size();
  }

  /// Leaves `data` in the file's byte order.
  void write(std::byte* data, Span sites) {
    const Sums sums = sum_over_pieces(header_, data, sites, [&](std::byte* at, Span piece) {
      swap_bytes(header_, at, piece.count * header_.site_bytes());
      return run_sums(header_, at, piece);
    });
    sums_ = combine(header_.format, sums_, sums);
    file_.write(data, sites.count * header_.site_bytes(),
                header_.data_offset + sites.first * header_.site_bytes());
  }

  /// Only now does the file appear under its name.
  void commit() {
    const auto [before, after] = envelope();
    file_.write(before, 0);
    file_.write(after, header_.data_offset + header_.data_bytes());
    file_.commit();
  }

 private:
  Envelope envelope() const {
    if (header_.format == FileFormat::milc) return milc::envelope(header_, sums_);
    if (header_.format == FileFormat::nersc) return nersc::envelope(header_, sums_);
    return lime::envelope(header_, sums_);
  }

  OutputFile file_;
  FileHeader header_;
  Sums sums_{};
};

}  // namespace stapler::detail
