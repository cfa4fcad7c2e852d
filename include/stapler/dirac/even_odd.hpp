// What the solvers of M x = b share: they solve on one parity, and are judged by the residual of M.
#pragma once

#include "stapler/solve/solver.hpp"

namespace stapler::detail {

/// `Derived` has the operator dirac(), a suspect() for stalls, and
///
///   solve_by_parity(x, b, sizes, settings, report),
///
/// which aims for residuals of the tolerance times `sizes`, and goes on from the report's
/// iterations.
template <class Derived, class Backend, int Spins>
class EvenOddSolver {
 public:
  using Field = FieldOf<Backend, Spins>;
  static constexpr int spins = Spins;

  /// M⁻¹ b for each source. The tolerance bounds |b - M x| / |b|. The heavy-quark rule applies to
  /// the parity that is solved on.
  Solved<Field> solve(const Field& b, const SolveSettings& settings = {}) const {
    Field x(b.lattice(), b.count());
    SolveReport report = solve(x, b, settings);
    return {std::move(x), std::move(report)};
  }

  /// The same with x as the first guess.
  STAPLER_COLD SolveReport solve(Field& x, const Field& b,
                                 const SolveSettings& settings = {}) const {
    if (b.sites() != Sites::all) return solve(x, convert<double>(b, Sites::all), settings);
    require_system(x, b, settings);
    require_same_lattice(b.lattice(), self().dirac().lattice());
    return reported(b, settings, self().suspect(),
                    [&] { return solve_and_correct(x, b, settings); });
  }

 protected:
  /// The system on one parity for a residual of `wanted` |b|, where |b| is `gain` times the size of
  /// its source.
  static System system_for(double wanted, double gain, int iterations, double amplification = 1) {
    constexpr double attainable = 1e-13;
    return {0, std::isfinite(wanted * gain) ? std::max(wanted * gain, attainable) : 1, iterations,
            amplification};
  }

 private:
  EvenOddSolver() = default;
  friend Derived;

  const Derived& self() const { return static_cast<const Derived&>(*this); }

  /// A residual on one parity may be much larger in M, and rounding may stop the first solve short.
  /// The residual of M is then solved for again.
  STAPLER_COLD SolveReport solve_and_correct(Field& x, const Field& b,
                                             SolveSettings settings) const {
    const std::vector<double> sizes = norm(b);
    SolveReport report{std::vector<SourceReport>(b.count()), 0, Precision::half};
    self().solve_by_parity(x, b, sizes, settings, report);
    const SolveReport first = report;
    const SolveSettings rules = settings;
    // A correction is within the rules already, and need only be right to a tenth in each slice.
    if (settings.slice_tolerance) settings.slice_tolerance = 0.1;
    settings.heavy_quark_tolerance.reset();
    Field residual(b.lattice(), b.count());
    for (int corrections = 0;; ++corrections) {
      self().dirac().apply(residual, x);
      axpby(residual, 1, b, -1, residual);
      const std::vector<double> misses = norm(residual);
      std::vector<double> corrected(b.count());
      for (int i = 0; i < b.count(); ++i) {
        SourceReport& source = report.sources[i];
        const bool near = first.sources[i].converged || first.sources[i].residual < 1e-6;
        source = {source.iterations, sizes[i] == 0 ? 0 : misses[i] / sizes[i],
                  first.sources[i].slice_error, first.sources[i].heavy_quark_residual};
        // On one parity it is known how far rounding blurs the residual.
        if (!near && source.meets(rules)) source.residual = first.sources[i].residual;
        source.converged = near && source.meets(rules);
        corrected[i] = near && source.residual > rules.tolerance &&
                               std::isfinite(source.residual) &&
                               source.iterations < rules.max_iterations
                           ? 1
                           : 0;
      }
      if (corrections == 2 || std::count(corrected.begin(), corrected.end(), 1.0) == 0)
        return report;
      Field correction(b.lattice(), b.count());
      axpby(residual, corrected, residual, 0, correction);
      self().solve_by_parity(correction, residual, sizes, settings, report);
      axpby(x, 1, x, 1, correction);
    }
  }
};

}  // namespace stapler::detail
