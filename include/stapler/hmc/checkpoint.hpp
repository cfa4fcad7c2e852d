// A checkpoint is a folder with checkpoint.txt and the gauge file of its last trajectory. The new
// gauge file is written first, the text then replaces the old in one step, and only after that does
// the old gauge file go. So the folder holds a whole checkpoint at every moment.
#pragma once

#include "stapler/gauge/read.hpp"
#include "stapler/gauge/write.hpp"
#include "stapler/hmc/checkpoint_text.hpp"
#include "stapler/hmc/rhmc.hpp"

namespace stapler {
namespace detail {

/// On every rank.
STAPLER_COLD inline std::optional<CheckpointText> find_checkpoint(
    const std::filesystem::path& folder, const Ranks& ranks) {
  std::optional<CheckpointText> saved;
  ranks.together([&] {
    if (folder.empty()) throw FileError("the checkpoint's folder has an empty name");
    std::error_code error;
    const std::filesystem::path path = folder / "checkpoint.txt";
    if (std::filesystem::exists(path, error) || error) saved = CheckpointText::read(path);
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

/// Puts the folder's list of names on the disk, where the file system can.
inline void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

STAPLER_COLD inline void commit_checkpoint(const std::filesystem::path& folder,
                                           const CheckpointText& now,
                                           const std::optional<CheckpointText>& before) {
  sync_folder(folder);
  OutputFile file(folder / "checkpoint.txt");
  file.write(now.text(), 0);
  file.commit();
  sync_folder(folder);
  std::error_code ignored;
  if (before && before->gauge_name() != now.gauge_name())
    std::filesystem::remove(folder / before->gauge_name(), ignored);
}

}  // namespace detail

/// Makes the folder if need be. A checkpoint of another chain, or of a later trajectory, is not
/// replaced. After any failure the one before is still whole.
template <class Backend>
STAPLER_COLD void save_checkpoint(const std::filesystem::path& folder, const Rhmc<Backend>& rhmc) {
  const Ranks& ranks = rhmc.gauge().lattice().ranks();
  const detail::CheckpointText now{rhmc.gauge().lattice().extents(), rhmc.ensemble(),
                                   rhmc.settings().seed, rhmc.chain()};
  const auto before = detail::find_checkpoint(folder, ranks);
  if (before) {
    detail::require_same_chain(folder, *before, now);
    const auto &old = before->chain.trajectories, &fresh = now.chain.trajectories;
    if (old.size() > fresh.size() ||
        (!old.empty() && old.back().delta_h != fresh[old.size() - 1].delta_h)) {
      throw InvalidArgument(detail::concat(folder.string(), ": the checkpoint has ", old.size(),
                                           " trajectories that this chain does not continue"));
    }
  }
  ranks.together([&] {
    std::error_code error;
    if (ranks.rank() == 0) std::filesystem::create_directories(folder, error);
    if (error) throw FileError(folder.string() + ": cannot make the folder: " + error.message());
  });
  write_gauge(folder / now.gauge_name(), rhmc.gauge());
  ranks.together([&] {
    if (ranks.rank() == 0) detail::commit_checkpoint(folder, now, before);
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
  auto gauge = read_gauge(context, path, options);
  const auto& past = saved->chain.trajectories;
  if (!past.empty() && !(std::fabs(plaquette(gauge).mean() - past.back().plaquette) < 1e-12))
    throw FileError(path.string() + ": not the field that the checkpoint was saved with");
  return Rhmc<Backend>(std::move(gauge), saved->ensemble, settings, saved->chain);
}

}  // namespace stapler
