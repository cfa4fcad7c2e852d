// The iterations of CG, which run on the device without the host.
#pragma once

#include "stapler/solve/stepper.hpp"

namespace stapler::detail {

struct SetAlpha {
  Step* steps;
  int slot;

  STAPLER_HD void operator()(int source, double curvature) const {
    Step& step = steps[source];
    if (step.active && (curvature <= 0 || !std::isfinite(curvature))) {
      step.broken = true;
      step.active = false;
    }
    step.begun = step.active;
    if (!step.active) return;
    step.alpha = step.alphas[slot] = step.rr / curvature;
    step.stiffness = std::fmax(step.stiffness, curvature / step.rr);
  }
};

struct SetBeta {
  Step* steps;
  int max_iterations;

  STAPLER_HD void operator()(int source, double rr) const {
    Step& step = steps[source];
    if (!step.active) return;
    step.beta = rr / step.rr;
    step.rr = rr;
    step.peak = std::fmax(step.peak, rr);
    step.active = ++step.iterations < max_iterations && rr > step.stop;
  }
};

/// The latest directions are kept, about 100 bytes of them a site, and added to the solution in one
/// pass. That can then be in double, and still costs less than a float one at every iteration.
template <class P>
inline constexpr int kept_directions = std::is_same_v<P, Half>    ? 8
                                       : std::is_same_v<P, float> ? 4
                                                                  : 2;

/// The next direction is r + beta p. When the slots are full, or the source stops, the directions
/// go to the solution, if there is one, and the next takes slot 0.
template <class P>
struct Advance {
  using Real = RealOf<P>;
  Vectors<double> solution;
  Vectors<P> r;
  Array<Vectors<P>, kept_directions<P>> p;
  const Step* steps;
  int slot;

  STAPLER_HD void operator()(Spot at, Site /*x*/) const {
    const Step& step = steps[at.source];
    if (!step.begun) return;
    const auto next = r(at) + static_cast<Real>(step.beta) * p[slot](at);
    const bool last = slot + 1 == kept_directions<P> || !step.active;
    if (last && solution.parts[at.parity]) {
      ColourVector<Real> sum{};
      STAPLER_UNROLL_BY(4)
      for (int i = 0; i <= slot; ++i) sum += static_cast<Real>(step.alphas[i]) * p[i](at);
      solution.store(at, solution(at) + step.unit * precision_cast<double>(sum));
    }
    p[last ? 0 : slot + 1].store(at, next);
  }
};

/// The least batch that has all sources of which test(source) holds.
template <class Test>
Batch spanning(int count, Test test) {
  int first = 0;
  while (first < count && !test(first)) ++first;
  while (count > first && !test(count - 1)) --count;
  return {first, count - first};
}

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
    const Batch batch = spanning(static_cast<int>(steps_.host.size()),
                                 [&](int i) { return steps_.host[i].active; });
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

/// CG's vectors for a batch of sources, in precision P. Between rounds the direction is p[0].
template <class Backend, class P, class Operator>
struct Recurrence {
  StepperFor<Backend, P, Operator> stepper;
  VectorField<Backend, P> r;
  std::vector<VectorField<Backend, P>> p;
  RowSums<Backend> sums;

  /// The solution's view may be empty.
  STAPLER_COLD Recurrence(const Operator& op, const VectorStore<Backend>& shape,
                          const Vectors<double>& solution, Step* steps, Precision halo)
      : stepper(op, shape),
        r(shaped_like<P>(shape)),
        sums(shape.lattice(), shape.count()),
        advance_{solution, vectors(r), {}, steps, 0},
        steps_(steps),
        halo_(halo) {
    p.reserve(kept_directions<P>);
    for (Vectors<P>& view : advance_.p) view = vectors(p.emplace_back(shaped_like<P>(shape)));
  }

  /// An iteration with direction p[slot]. `set_beta` is a SetBeta, or more.
  template <class Finish>
  void iterate(Batch batch, int slot, const Finish& set_beta) {
    advance_.slot = slot;
    const Selection<Backend> which{batch, steps_, &sums, halo_};
    stepper.curvature(p[slot], which);
    sums.finish(batch, SetAlpha{steps_, slot});
    stepper.descend(r, p[slot], which);
    sums.finish(batch, set_beta);
    for_each_spot(r, batch, advance_);
  }

 private:
  Advance<P> advance_;
  Step* steps_;
  Precision halo_;
};

}  // namespace stapler::detail
