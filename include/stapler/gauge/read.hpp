// Fields from files. The format, the size and the checksum come from the file.
#pragma once

#include "stapler/field/import.hpp"
#include "stapler/gauge/observables.hpp"
#include "stapler/io/link_stream.hpp"

namespace stapler {

enum class OnBadChecksum : std::uint8_t { refuse, proceed };

struct ReadOptions {
  /// Needed only for a file that does not state them. Otherwise they must be the file's.
  std::optional<Extents> extents{};
  /// The signs that the links in the file carry. Gauge files carry none; fat and long links may.
  Signs signs{};
  OnBadChecksum on_bad_checksum = OnBadChecksum::refuse;
};

template <class Field>
struct LoadedLinks {
  Field links;
  FileInfo info;
};

/// The links of a file as they are stored (General), or held to a group as by import_links.
template <class Choice = double, class Group = General, class Backend>
auto read_links(const Context<Backend>& context, const std::filesystem::path& path,
                const ReadOptions& options = {}) {
  const detail::InputFile file(path);
  const detail::FileHeader header = detail::read_header(file, options.extents);
  const Lattice lattice(context, header.extents);
  LoadedLinks<LinkField<Backend, StorageFor<Choice>, Group>> loaded{{lattice, Uninitialized{}},
                                                                    header};

  detail::LinkReader reader(file, header);
  detail::Importer importer(loaded.links, options.signs);
  const Span all{0, lattice.geometry().volume()};
  const auto rows = static_cast<int>(header.rows);
  const auto fill = [&](std::byte* data, Span sites) { reader.read(data, sites); };
  if (header.precision == FilePrecision::bits64) {
    importer.template stream<double>(all, LinkOrder::natural, rows, fill);
  } else {
    importer.template stream<float>(all, LinkOrder::natural, rows, fill);
  }

  // The checksum comes first: it is the cause if the links are also wrong.
  const bool strict = options.on_bad_checksum == OnBadChecksum::refuse;
  if (header.sums) {
    const detail::Sums found = reader.sums();
    loaded.info.checksum = found == *header.sums ? ChecksumState::ok : ChecksumState::wrong;
    if (strict && found != *header.sums) {
      file.fail<ChecksumError>("wrong checksum: the file says ", std::hex, (*header.sums)[0], ' ',
                               (*header.sums)[1], " but its data give ", found[0], ' ', found[1]);
    }
  }
  importer.finish(file.name());

  // NERSC's sum is blind to the order of the data, and so to a header with its extents mixed up.
  if (header.plaquette && strict) {
    const double found = (options.signs.staggered() ? -1 : 1) * plaquette(loaded.links).mean();
    if (!(std::fabs(found - *header.plaquette) <= header.plaquette_tolerance)) {
      file.fail<ChecksumError>("corrupt: the header's plaquette is ", *header.plaquette,
                               " but the data give ", found);
    }
  }
  return loaded;
}

/// A gauge field. Links that are SU(3) only to single precision are made exactly so.
template <class Choice = double, class Backend>
GaugeField<Backend, Choice> read_gauge(const Context<Backend>& context,
                                       const std::filesystem::path& path,
                                       const ReadOptions& options = {}) {
  return read_links<Choice, SU3>(context, path, options).links;
}

}  // namespace stapler
