#pragma once

#include <functional>

#include "stapler/solve/step.hpp"

namespace stapler::detail {

/// Runs iterations in rounds, between which the host looks at the scalars. Rounds get longer as the
/// solve does. Small lattices replay them from a graph, since there a launch outlasts a kernel.
template <class Backend>
class Rounds {
 public:
  using Iteration = std::function<void(Batch, int slot)>;

  /// The slots of the iterations repeat with this `period`, which divides 8.
  STAPLER_COLD Rounds(const Lattice<Backend>& lattice, Mirror<Backend, Step>& steps, int period,
                      bool recordable, Iteration iteration)
      : lattice_(lattice),
        steps_(steps),
        iteration_(std::move(iteration)),
        period_(period),
        recorded_(recordable && !lattice.geometry().partitioned() &&
                  lattice.geometry().local_volume() < 400'000) {}

  /// False if no source is active.
  STAPLER_OUTLINE bool run() {
    const Batch batch = active_sources(steps_);
    if (batch.count == 0) return false;
    // A graph also serves fewer sources, so it is made anew only for far fewer.
    const bool serves = batch.first >= batch_.first &&
                        batch.first + batch.count <= batch_.first + batch_.count &&
                        2 * batch.count > batch_.count;
    if (!recorded_ || !serves) {
      batch_ = batch;
      cycle_ = [this] {
        for (int slot = 0; slot < period_; ++slot) iteration_(batch_, slot);
      };
      if (recorded_) cycle_ = lattice_.context().backend().record(cycle_);
    }
    const int length = 8 * std::clamp(done_ / 64, recorded_ ? 2 : 1, 4);
    for (int i = 0; i < length; i += period_) cycle_();
    done_ = std::min(done_ + length, 256);
    steps_.download();
    return true;
  }

 private:
  const Lattice<Backend>& lattice_;
  Mirror<Backend, Step>& steps_;
  Iteration iteration_;
  int period_;
  bool recorded_;
  int done_ = 0;
  Batch batch_{0, 0};
  std::function<void()> cycle_;
};

}  // namespace stapler::detail
