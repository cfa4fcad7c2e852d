// A checkpoint is a folder with checkpoint.txt and the gauge file of its last trajectory. The new
// gauge file is written first, the text then replaces the old in one step, and only after that does
// the old gauge file go. So the folder holds a whole checkpoint at every moment.
#pragma once

#include <sys/file.h>

#include "stapler/gauge/read.hpp"
#include "stapler/gauge/write.hpp"
#include "stapler/hmc/checkpoint_text.hpp"
#include "stapler/hmc/rhmc.hpp"

namespace stapler {
namespace detail {

/// Null if the folder has none.
STAPLER_COLD inline std::unique_ptr<InputFile> open_checkpoint(
    const std::filesystem::path& folder) {
  if (folder.empty()) throw FileError("the checkpoint's folder has an empty name");
  std::error_code error;
  const std::filesystem::path path = folder / "checkpoint.txt";
  return std::filesystem::exists(path, error) || error ? std::make_unique<InputFile>(path)
                                                       : nullptr;
}

/// On every rank.
STAPLER_COLD inline std::optional<CheckpointText> find_checkpoint(
    const std::filesystem::path& folder, const Ranks& ranks) {
  std::optional<CheckpointText> saved;
  ranks.together([&] {
    if (const auto file = open_checkpoint(folder))
      saved = CheckpointText::parse(*file, CheckpointText::load(*file));
  });
  if (const int count = ranks.sum(saved ? 1 : 0); count % ranks.size() != 0)
    throw FileError(folder.string() + ": the folder is not shared by all ranks");
  return saved;
}

STAPLER_COLD inline void require_same_chain(const std::filesystem::path& folder,
                                            const CheckpointText& saved,
                                            const CheckpointText& asked) {
  if (const auto difference = saved.difference(asked))
    throw InvalidArgument(
        concat(folder.string(), ": the checkpoint is of another chain: ", *difference));
}

/// Makes a folder if need be, and keeps other writers out of it while it lives. A file system
/// without locks leaves that to the user.
class CheckpointFolder : File {
 public:
  STAPLER_COLD explicit CheckpointFolder(const std::filesystem::path& path)
      : File(path), path_(path) {
    std::error_code error;
    std::filesystem::create_directories(path, error);
    if (error) fail("cannot make the folder: ", error.message());
    descriptor_ = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    require(descriptor_ >= 0, "open");
    while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }

  struct Change {
    std::string text;
    std::size_t trajectory;
    /// Whether the folder has an earlier checkpoint.
    bool replaces;
  };

  /// Throws unless `now` may take the place of what the folder holds.
  STAPLER_COLD Change prepare(const CheckpointText& now) const {
    std::string text = now.text();
    const std::size_t trajectory = now.chain.trajectories.size();
    if (text.size() > CheckpointText::most_bytes)
      fail("the chain is too long for a checkpoint: start a new one from its field");
    if (const auto file = open_checkpoint(path_)) {
      const std::string earlier = CheckpointText::load(*file);
      if (!CheckpointText::extends(text, earlier))
        require_continued(CheckpointText::parse(*file, earlier), now);
      return {std::move(text), trajectory, true};
    }
    // Any other gauge file would be all that is left of another chain.
    for (const auto& file : files()) {
      if (trajectory_of(file).value_or(trajectory) != trajectory)
        fail("it has ", file.filename().string(),
             " but no checkpoint.txt: move that file away, or take another folder");
    }
    return {std::move(text), trajectory, false};
  }

  /// Call it once the gauge file is there. It removes those of earlier trajectories, and what kills
  /// have left half written.
  STAPLER_COLD void commit(const Change& change) const {
    ::fsync(descriptor_);
    OutputFile output(path_ / "checkpoint.txt");
    output.write(change.text, 0);
    output.commit();
    ::fsync(descriptor_);
    if (!change.replaces) return;
    std::error_code ignored;
    for (const auto& file : files()) {
      if (trajectory_of(file).value_or(change.trajectory) < change.trajectory ||
          (file.extension() == ".tmp" && file.stem().string().rfind(".stapler-", 0) == 0))
        std::filesystem::remove(file, ignored);
    }
  }

 private:
  STAPLER_COLD void require_continued(const CheckpointText& before,
                                      const CheckpointText& now) const {
    require_same_chain(path_, before, now);
    const auto &old = before.chain.trajectories, &fresh = now.chain.trajectories;
    if (old.size() > fresh.size() ||
        (!old.empty() && old.back().delta_h != fresh[old.size() - 1].delta_h)) {
      fail<InvalidArgument>("the checkpoint has ", old.size(),
                            " trajectories that this chain does not continue");
    }
  }

  STAPLER_COLD std::vector<std::filesystem::path> files() const {
    std::vector<std::filesystem::path> all;
    std::error_code ignored;
    for (std::filesystem::directory_iterator entry(path_, ignored), end; entry != end;
         entry.increment(ignored))
      all.push_back(entry->path());
    return all;
  }

  static std::optional<std::size_t> trajectory_of(const std::filesystem::path& file) {
    const std::string stem = file.stem(), prefix = "checkpoint.";
    if (file.extension() != ".ildg" || stem.rfind(prefix, 0) != 0) return std::nullopt;
    return parse_number<std::size_t>(stem.substr(prefix.size()));
  }

  std::filesystem::path path_;
};

}  // namespace detail

/// Makes the folder if need be. A checkpoint of another chain, or of a later trajectory, is not
/// replaced. After any failure the one before is still whole.
template <class Backend>
STAPLER_COLD void save_checkpoint(const std::filesystem::path& folder, const Rhmc<Backend>& rhmc) {
  const Ranks& ranks = rhmc.gauge().lattice().ranks();
  const detail::CheckpointText now{rhmc.gauge().lattice().extents(), rhmc.ensemble(),
                                   rhmc.settings().seed, rhmc.chain()};
  std::unique_ptr<detail::CheckpointFolder> held;
  detail::CheckpointFolder::Change change{};
  ranks.together([&] {
    if (ranks.rank() != 0) return;
    held = std::make_unique<detail::CheckpointFolder>(folder);
    change = held->prepare(now);
  });
  write_gauge(folder / now.gauge_name(), rhmc.gauge());
  ranks.together([&] {
    if (held) held->commit(change);
  });
}

/// The chain of the folder's checkpoint, or nothing if there is none. It is refused unless the
/// ensemble, the seed and any extents in the options are those that it was saved with.
template <class Backend>
STAPLER_COLD std::optional<Rhmc<Backend>> resume_checkpoint(const Context<Backend>& context,
                                                            const std::filesystem::path& folder,
                                                            const Ensemble& ensemble,
                                                            const RhmcSettings& settings = {},
                                                            ReadOptions options = {}) {
  const auto saved = detail::find_checkpoint(folder, context.ranks());
  if (!saved) return std::nullopt;
  detail::require_same_chain(
      folder, *saved, {options.extents.value_or(saved->extents), ensemble, settings.seed, {}});
  options = {saved->extents, {}, OnBadChecksum::refuse, options.decomposition};
  const std::filesystem::path path = folder / saved->gauge_name();
  // As general links, which keep their bits whatever their rounding.
  const auto stored = read_links(context, path, options).links;
  GaugeField<Backend> gauge(stored.lattice(), Uninitialized{});
  detail::copy_links(gauge.lattice(), gauge.view(), stored.view());
  const auto& past = saved->chain.trajectories;
  if (!past.empty() && !(std::fabs(plaquette(gauge).mean() - past.back().plaquette) < 1e-12))
    throw FileError(path.string() + ": not the field that the checkpoint was saved with");
  return Rhmc<Backend>(std::move(gauge), saved->ensemble, settings, saved->chain);
}

}  // namespace stapler
