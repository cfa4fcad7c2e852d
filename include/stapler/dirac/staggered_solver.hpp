// Propagators: M x = b on the whole lattice. With p the parity on which a source is larger and q
// the other,
//
//   (4m² - D²) x_p = 2m b_p - D b_q,    x_q = (b_q - D x_p) / 2m.
#pragma once

#include "stapler/dirac/staggered.hpp"
#include "stapler/solve/multishift.hpp"

namespace stapler {

template <class Backend>
class StaggeredSolver {
  using Field = VectorField<Backend>;

 public:
  explicit StaggeredSolver(const StaggeredOperator<Backend>& op) : op_(op) {
    if (op.mass().value == 0)
      throw InvalidArgument("the mass is zero, and the even-odd solve divides by it");
  }

  /// As for a StaggeredOperator.
  template <class Choice>
  StaggeredSolver(const ImprovedLinks<Backend, Choice>& links, Mass mass,
                  const StaggeredOptions& options = {})
      : StaggeredSolver(StaggeredOperator<Backend>(links, mass, options)) {}

  template <class Stored, class Group>
  StaggeredSolver(const LinkField<Backend, Stored, Group>& links, Mass mass,
                  const StaggeredOptions& options = {})
      : StaggeredSolver(StaggeredOperator<Backend>(links, mass, options)) {}

  const StaggeredOperator<Backend>& dirac() const { return op_; }

  /// M⁻¹ b for each source. The tolerance bounds |b - M x| / |b|. The heavy-quark rule applies to
  /// the parity p.
  Solved<Field> solve(const Field& b, const SolveSettings& settings = {}) const {
    Field x(b.lattice(), b.count());
    SolveReport report = solve(x, b, settings);
    return {std::move(x), std::move(report)};
  }

  /// The same with x as the first guess.
  STAPLER_COLD SolveReport solve(Field& x, const Field& b,
                                 const SolveSettings& settings = {}) const {
    if (b.sites() != Sites::all) return solve(x, convert<double>(b, Sites::all), settings);
    detail::require_system(x, b, settings);
    require_same_lattice(b.lattice(), op_.lattice());
    return detail::reported(b, settings, [&] { return solve_and_correct(x, b, settings); });
  }

 private:
  /// A residual on one parity is 1 / 2m times larger in M, so for light quarks rounding may stop
  /// the first solve short. The residual of M is then solved for again.
  STAPLER_COLD SolveReport solve_and_correct(Field& x, const Field& b,
                                             SolveSettings settings) const {
    const std::vector<double> sizes = norm(b);
    SolveReport report{std::vector<SourceReport>(b.count()), 0, Precision::half};
    solve_by_parity(x, b, sizes, settings, report);
    const SolveReport first = report;
    const SolveSettings rules = settings;
    // A correction is within the rules already, and need only be right to a tenth in each slice.
    if (settings.slice_tolerance) settings.slice_tolerance = 0.1;
    settings.heavy_quark_tolerance.reset();
    Field residual(b.lattice(), b.count());
    for (int corrections = 0;; ++corrections) {
      op_.apply(residual, x);
      axpby(residual, 1, b, -1, residual);
      const std::vector<double> misses = norm(residual);
      std::vector<double> corrected(b.count());
      for (int i = 0; i < b.count(); ++i) {
        SourceReport& source = report.sources[i];
        source = {source.iterations, sizes[i] == 0 ? 0 : misses[i] / sizes[i],
                  first.sources[i].slice_error, first.sources[i].heavy_quark_residual};
        source.converged = source.meets(rules);
        corrected[i] = source.residual > rules.tolerance && std::isfinite(source.residual) &&
                               source.iterations < rules.max_iterations
                           ? 1
                           : 0;
      }
      if (corrections == 2 || std::count(corrected.begin(), corrected.end(), 1.0) == 0)
        return report;
      Field correction(b.lattice(), b.count());
      axpby(residual, corrected, residual, 0, correction);
      solve_by_parity(correction, residual, sizes, settings, report);
      axpby(x, 1, x, 1, correction);
    }
  }

  /// Aims for residuals of the tolerance times `sizes`, and goes on from the report's iterations.
  STAPLER_COLD void solve_by_parity(Field& x, const Field& b, const std::vector<double>& sizes,
                                    const SolveSettings& settings, SolveReport& report) const {
    constexpr double attainable = 1e-13;
    const double two_m = 2 * op_.mass().value;
    const std::vector<double> even = norm(convert<double>(b, Sites::even));
    const std::vector<double> odd = norm(convert<double>(b, Sites::odd));
    for (const Sites p : {Sites::even, Sites::odd}) {
      std::vector<double> now(b.count());
      std::vector<double> later(b.count());
      for (int i = 0; i < b.count(); ++i)
        ((odd[i] > 2 * even[i]) == (p == Sites::odd) ? now : later)[i] = 1;
      if (std::count(now.begin(), now.end(), 1.0) == 0) continue;

      Field source(b.lattice(), b.count(), p);
      op_.dslash(source, two_m, b, -1, b);
      axpby(source, now, source, 0, source);
      const std::vector<double> norms = norm(source);
      std::vector<detail::System> systems(b.count());
      for (int i = 0; i < b.count(); ++i) {
        // What b has on the other parity cancels in x_q, which leaves the errors larger.
        const double growth = norms[i] / std::fabs(two_m) / std::hypot(even[i], odd[i]);
        const double tolerance =
            0.99 * settings.tolerance * std::fabs(two_m) * (sizes[i] / norms[i]);
        systems[i] = {0, std::isfinite(tolerance) ? std::max(tolerance, attainable) : 1,
                      report.sources[i].iterations, std::fmax(1, growth)};
      }
      Field half = convert<double>(x, p);
      const SolveReport part = detail::solve_systems(op_.normal(), half, source, systems, settings);
      report.inner = std::max(report.inner, part.inner);
      for (int i = 0; i < b.count(); ++i) {
        if (now[i] == 1) report.sources[i] = part.sources[i];
      }

      Field other(b.lattice(), b.count(), detail::opposite(p));
      op_.dslash(other, 1 / two_m, b, -1 / two_m, half);
      for (Field* solved : {&half, &other}) {
        axpby(*solved, now, *solved, later, x);
        copy(x, *solved);
      }
    }
  }

  StaggeredOperator<Backend> op_;
};

}  // namespace stapler
