// Where a rank's sites lie in a file, and what the ranks do together to open and close it.
#pragma once

#include <utility>
#include <vector>

#include "stapler/io/checksum.hpp"
#include "stapler/io/parse.hpp"
#include "stapler/lattice/launch.hpp"

namespace stapler::detail {

/// Throws on all ranks unless MPI-IO can open `path`, which stands for the file `name`, on each.
STAPLER_COLD inline void require_shared(const Ranks& ranks, const std::string& name,
                                        const std::string& path, int access) {
  constexpr std::size_t longest = 220;  // Open MPI 4.1 overruns a buffer soon after
  if (ranks.size() == 1) return;
  ranks.together([&] {
    if (path.size() > longest)
      throw FileError(name + ": the path is too long for MPI-IO: use a shorter or relative one");
    if (::access(path.c_str(), access) != 0)
      throw FileError(name + ": the folder is not shared by all ranks");
  });
}

/// A temporary file for `path` that all ranks can write, owned by rank 0.
struct SharedOutput {
  std::unique_ptr<OutputFile> file;
  std::string temporary;

  STAPLER_COLD SharedOutput(const std::filesystem::path& path, const Ranks& ranks) {
    ranks.together([&] {
      if (ranks.rank() == 0) file = std::make_unique<OutputFile>(path);
    });
    temporary = ranks.broadcast(file ? file->temporary_name() : "");
    require_shared(ranks, path.string(), temporary, W_OK);
  }
};

class FilePlaces {
 public:
  FilePlaces(const Geometry& geometry, const Ranks& ranks) : geometry_(geometry), ranks_(ranks) {}

  const Ranks& ranks() const { return ranks_; }
  bool listed() const { return !list_.empty(); }

  /// From a place in the rank's natural order to one in the file.
  std::uint64_t operator()(int site) const {
    if (listed()) return list_[site];
    if (ranks_.size() == 1) return site;
    return natural_index<std::uint64_t>(
        natural_coordinates(site, geometry_.local_extents()) + geometry_.origin(),
        geometry_.extents());
  }

  /// Of sites whose bytes are as in the file.
  Sums sums(const FileHeader& header, const std::byte* data, Span sites) const {
    Sums total{};
    for (int i = 0; i < sites.count; ++i) {
      total = combine(header.format, total,
                      site_sums(header, data + i * header.site_bytes(), (*this)(sites.first + i)));
    }
    return total;
  }

  /// Null on a single rank, which needs no MPI.
  std::unique_ptr<SharedFile> open(const std::string& path, Communicator::Mode mode,
                                   const FileHeader& header) const {
    if (ranks_.size() == 1) return nullptr;
    return ranks_.communicator().open(path, mode,
                                      {header.data_offset, header.site_bytes(), geometry_.extents(),
                                       geometry_.local_extents(), geometry_.origin()});
  }

  /// Closes the file, and combines the sums of all ranks.
  Sums close(SharedFile* file, const std::string& name, FileFormat format, Sums mine) const {
    std::exception_ptr failure;
    try {
      if (file) file->close();
    } catch (const FileError& error) {
      failure = std::make_exception_ptr(FileError(name + ": " + error.what()));
    }
    ranks_.agree_on(failure);
    Sums total{};
    for (const Sums& sums : ranks_.gather(mine)) total = combine(format, total, sums);
    return total;
  }

  /// Keeps this rank's part of MILC's list of sites.
  void read_list(const InputFile& file, std::uint64_t offset, ByteOrder order) {
    constexpr std::int64_t batch = 16384;
    const auto corrupt = [&] { file.fail("corrupt: its list of sites is not a permutation"); };
    const Extents& local = geometry_.local_extents();
    list_.assign(geometry_.local_volume(), -1);
    std::string entries;
    for (std::int64_t place = 0; place < geometry_.volume(); ++place) {
      if (place % batch == 0)
        entries = file.read(4 * std::min(batch, geometry_.volume() - place), offset + 4 * place);
      const auto site = from_bytes<std::int32_t>(entries, 4 * (place % batch), order);
      if (site < 0 || site >= geometry_.volume()) corrupt();
      Coordinates x = natural_coordinates(site, geometry_.extents());
      bool mine = true;
      for (int mu = 0; mu < 4; ++mu) {
        x[mu] -= geometry_.origin()[mu];
        mine = mine && x[mu] >= 0 && x[mu] < local[mu];
      }
      if (mine && std::exchange(list_[natural_index<int>(x, local)], place) >= 0) corrupt();
    }
  }

 private:
  Geometry geometry_;
  Ranks ranks_;
  std::vector<std::int64_t> list_;
};

}  // namespace stapler::detail
