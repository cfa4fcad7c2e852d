// Adaptive multigrid for Wilson and clover quarks. It needs Eigen, and so stapler.hpp leaves it
// out.
#pragma once

#include "stapler/dirac/wilson_solver.hpp"
#include "stapler/multigrid/setup.hpp"
#include "stapler/solve/gcr.hpp"

namespace stapler {
namespace detail {

/// GCR on the even-odd form, with a cycle for its preconditioner.
template <class Backend, int Nc>
struct MultigridMethod {
  static constexpr auto spectrum = Spectrum::any;
  using FineCycle = Cycle<Backend, Nc, WilsonOperator<Backend>>;
  std::shared_ptr<const FineLevel<Backend, Nc>> level;
  /// For one source, whose solve is short enough to feel the recording of a new graph.
  std::shared_ptr<FineCycle> single = std::make_shared<FineCycle>(*level, 1);

  static Trust trust(Precision precision) {
    return {0, 0, precision == Precision::half ? 1e-4 : Gcr<>::trust(precision).limit, 48};
  }

  STAPLER_COLD Plan<Backend, 4> plan(const WilsonSchur<Backend>& schur,
                                     const SpinorField<Backend>& shape) const {
    const auto cycle =
        shape.count() == 1 ? single : std::make_shared<FineCycle>(*level, shape.count());
    const Gcr outer([cycle](auto& z, const auto& r) { (*cycle)(z, r); });
    const auto method = std::make_shared<decltype(outer)>(outer);
    auto planned = method->plan(schur, shape);
    planned.method = method;
    planned.trust = trust;
    return planned;
  }
};

}  // namespace detail

/// A WilsonSolver whose iterations hardly grow as the quarks get lighter. Nc is the number of
/// near-null vectors: 8, 16, 24 or 32. Copies share the set-up.
template <class Backend, int Nc = 24>
class MultigridSolver : public WilsonSolver<Backend> {
  using Levels = std::shared_ptr<const detail::FineLevel<Backend, Nc>>;

 public:
  /// Runs the set-up.
  explicit MultigridSolver(const WilsonOperator<Backend>& op, const MultigridOptions& options = {})
      : MultigridSolver(detail::choose(op.lattice().geometry(), Nc, options), op) {}

  /// A solver for another mass, with the same near-null vectors. Set up at the lightest.
  MultigridSolver with_kappa(Kappa kappa) const {
    return {detail::set_up_like(*finest_, this->dirac().with_kappa(kappa), choices_.seed),
            choices_};
  }

  /// Print them with to_string.
  const MultigridChoices& choices() const { return choices_; }

  /// The library's own view of the levels.
  const detail::FineLevel<Backend, Nc>& finest() const { return *finest_; }

 private:
  MultigridSolver(detail::Hierarchy<Backend, Nc> made, const MultigridChoices& choices)
      : MultigridSolver(std::move(made.finest), choices) {
    choices_.refinements = made.refinements;
  }

  MultigridSolver(const MultigridChoices& choices, const WilsonOperator<Backend>& op)
      : MultigridSolver(detail::set_up<Nc>(op, choices), choices) {}

  MultigridSolver(Levels finest, MultigridChoices choices)
      : WilsonSolver<Backend>(finest->op, detail::MultigridMethod<Backend, Nc>{finest}, cgnr),
        finest_(std::move(finest)),
        choices_(std::move(choices)) {
    auto entry = choices_.levels.begin();
    entry->rate = finest_->rate;
    for (const auto* level = finest_->coarser.get(); level; level = level->coarser.get()) {
      (++entry)->rate = level->rate;
      entry->iterations = level->iterations;
    }
  }

  Levels finest_;
  MultigridChoices choices_;
};

/// Whether a set-up and a multigrid solve for so many sources take less time than BiCGStab, and fit
/// into memory. It finds out by some iterations on one source.
template <class Backend>
STAPLER_COLD bool multigrid_pays(const WilsonOperator<Backend>& op, int sources) {
  const Lattice<Backend>& lattice = op.lattice();
  const double volume = lattice.geometry().local_volume();
  const bool short_of_memory =
      volume * (4000 + 2200.0 * sources) > static_cast<double>(lattice.context().memory().spare());
  if (sources < 1 || detail::choose_levels(lattice.geometry(), 24, {}).size() == 1 ||
      lattice.ranks().sum(short_of_memory ? 1 : 0) > 0)
    return false;
  // In iterations of BiCGStab on one source of a batch, as measured. A small lattice leaves a GPU
  // idle for most of the set-up.
  const double solve_cost = Backend::shares_host_memory ? 150 : 80;
  const double set_up_cost = Backend::shares_host_memory ? 3000 : 1500 * (1 + 65'000 / volume);
  // Half of the digits take about 0.4 of the iterations.
  SolveSettings probe{1e-5, {}, {}, static_cast<int>(0.4 * (solve_cost + set_up_cost / sources))};
  probe.on_failure = OnFailure::report;
  const auto noise = random_sources<4>(lattice, 1, Noise::z2, {});
  const SolveReport report = WilsonSolver(op, bicgstab).solve(noise, probe).report;
  // No progress at all means a kappa past the critical one, where multigrid stalls too.
  return !report.converged() && report.residual() < 0.3;
}

}  // namespace stapler
