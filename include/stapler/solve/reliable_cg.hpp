// CG with reliable updates: the iterations run in a low precision, and whenever their residual has
// fallen far enough it is replaced by the true one, in double, while the search direction goes on.
#pragma once

#include "stapler/blas/blas.hpp"
#include "stapler/solve/recurrence.hpp"
#include "stapler/solve/referee.hpp"

namespace stapler::detail {

/// Begins the true residual as the source. A zero source has a zero solution, whatever the guess.
struct BeginResidual {
  Vectors<double> solution, residual, b;
  const Handover* handovers;

  STAPLER_HD void operator()(Spot at, Site /*x*/) const {
    const Handover& handover = handovers[at.source];
    if (!handover.due) return;
    if (handover.normaliser == 0) solution.store(at, ColourVector<double>{});
    residual.store(at, b({at.site, at.parity, at.source % b.parts[0].records.slots}));
  }
};

/// Replaces the inner residual by the true one, in the direction too.
template <class P>
struct Refresh {
  Vectors<P> r, p;
  Vectors<double> residual;
  const Handover* handovers;
  const char* kept;

  STAPLER_HD void operator()(Spot at, Site x) const {
    const Handover& handover = handovers[at.source];
    if (!handover.due) return;
    const auto fresh =
        (kept[at.source * x.geometry().extent(3) + x[3]] / handover.unit) * residual(at);
    const double rescale = handover.previous_unit / handover.unit;
    p.store(at, handover.restart ? fresh : fresh + rescale * (p.wide(at) - r.wide(at)));
    r.store(at, fresh);
  }
};

/// Solves system i for source i of x, with source i % b.count() of b.
template <class Backend, class Operator>
class ReliableCg {
  using Field = VectorField<Backend>;

 public:
  STAPLER_COLD ReliableCg(const Operator& op, Field& x, const Field& b,
                          const std::vector<System>& systems, const SolveSettings& settings)
      : op_(op),
        x_(x),
        b_(b),
        settings_(settings),
        slices_(x.lattice().geometry().extent(3)),
        stepper_(op, x),
        residual_(shaped_like<double>(x)),
        steps_(x.lattice().context(), x.count()),
        true_steps_(x.lattice().context(), x.count()),
        handovers_(x.lattice().context(), x.count()),
        kept_(x.lattice().context(), x.count() * slices_) {
    const std::vector<double> norms = norm(b);
    const double sites =
        static_cast<double>(x.lattice().volume()) / (x.sites() == Sites::all ? 1 : 2);
    for (int i = 0; i < x.count(); ++i) {
      const double size = norms[i % b.count()];
      const double normaliser = size == 0             ? 0
                                : std::isfinite(size) ? std::ldexp(1.0, -std::ilogb(size))
                                                      : 1;
      handovers_.host[i].normaliser = normaliser;
      steps_.host[i].shift = systems[i].shift;
      steps_.host[i].iterations = systems[i].iterations;
      referees_.emplace_back(settings, systems[i], size * normaliser, sites);
    }
  }

  /// Goes on from x, in each precision from `inner` to `last` for as long as that helps.
  STAPLER_COLD SolveReport solve(Precision inner, Precision last) {
    const auto attempt = [&](auto tag) {
      using P = decltype(tag);
      constexpr Precision precision = VectorFormat<P>::precision;
      if constexpr (works_in<Backend, P, Operator>) {
        if (precision < inner || precision > last) return;
        for (Referee& referee : referees_) referee.forgive();
        if (std::none_of(referees_.begin(), referees_.end(),
                         [](const Referee& one) { return one.hopeful(); }) &&
            precision > inner)
          return;
        // A stall may be due to the halos, so later attempts send them as they are.
        iterate<P>(precision == inner ? settings_.halo : Precision::full);
        inner_ = precision;
      }
    };
    attempt(Half{});
    attempt(float{});
    attempt(double{});
    return report();
  }

 private:
  STAPLER_COLD SolveReport report() const {
    SolveReport all{{}, 0, inner_};
    for (const Referee& referee : referees_) all.sources.push_back(referee.report);
    return all;
  }

  template <class P>
  STAPLER_COLD void iterate(Precision halo) {
    Recurrence<Backend, P, Operator> cg(op_, x_, vectors(x_), steps_.device(), halo);
    Rounds<Backend> rounds(x_.lattice(), steps_, kept_directions<P>, cg.stepper.recordable,
                           [&](Batch batch, int slot) {
                             cg.iterate(batch, slot,
                                        SetBeta{steps_.device(), settings_.max_iterations});
                           });
    const Trust trust =
        Trust::in(x_.lattice().geometry().partitioned() ? std::min(halo, VectorFormat<P>::precision)
                                                        : VectorFormat<P>::precision);
    do {
      const Batch due = mark_due(trust);
      if (due.count == 0) continue;
      judge(due, trust);
      for_each_spot(x_, due,
                    Refresh<P>{vectors(cg.r), vectors(cg.p[0]), vectors(residual_),
                               handovers_.device(), kept_.device()});
    } while (rounds.run());
  }

  STAPLER_OUTLINE Batch mark_due(Trust trust) {
    for (int i = 0; i < x_.count(); ++i) {
      const bool due = referees_[i].wants_true_residual(steps_.host[i], trust);
      handovers_.host[i].due = due;
      true_steps_.host[i] = {1, steps_.host[i].shift, due};
    }
    const Batch due = spanning(x_.count(), [&](int i) { return handovers_.host[i].due; });
    if (due.count > 0) handovers_.upload();
    return due;
  }

  /// Completes the true residuals, and puts them to the referees.
  STAPLER_OUTLINE void judge(Batch due, Trust trust) {
    for_each_spot(x_, due,
                  BeginResidual{vectors(x_), vectors(residual_), vectors(b_), handovers_.device()});
    true_steps_.upload();
    const Selection<Backend> which{due, true_steps_.device(), nullptr};
    stepper_.curvature(x_, which);
    stepper_.descend(residual_, x_, which);
    const SliceSums sums = sum_by_slice(
        x_, due, Evidence{vectors(residual_), vectors(x_), vectors(b_), handovers_.device()});
    for (int i = due.first; i < due.first + due.count; ++i) {
      if (handovers_.host[i].due)
        referees_[i].judge(sums, i, trust, steps_.host[i], handovers_.host[i],
                           &kept_.host[i * slices_]);
    }
    steps_.upload();
    handovers_.upload();
    kept_.upload();
    if (!settings_.progress) return;
    const SolveReport so_far = report();
    settings_.progress(so_far.iterations(), so_far.residual());
  }

  const Operator& op_;
  Field& x_;
  const Field& b_;
  const SolveSettings& settings_;
  int slices_;
  StepperFor<Backend, double, Operator> stepper_;
  Field residual_;
  Mirror<Backend, Step> steps_, true_steps_;
  Mirror<Backend, Handover> handovers_;
  Mirror<Backend, char> kept_;
  std::vector<Referee> referees_;
  Precision inner_ = Precision::full;
};

}  // namespace stapler::detail
