// Propagators: M x = b on the whole lattice. With p the parity on which b is larger and q the
// other,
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

  /// M⁻¹ b for each source. The tolerance bounds |b - M x| / |b|. The rules for time slices and
  /// heavy quarks apply to the system on one parity.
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
    std::vector<detail::System> systems(b.count());
    SolveReport report = solve_by_parity(x, b, sizes, systems, settings);
    const SolveSettings rules = settings;
    settings.slice_tolerance = settings.heavy_quark_tolerance = std::nullopt;
    Field residual(b.lattice(), b.count());
    for (int corrections = 0;; ++corrections) {
      op_.apply(residual, x);
      axpby(residual, 1, b, -1, residual);
      const std::vector<double> misses = norm(residual);
      std::vector<double> corrected(b.count());
      for (int i = 0; i < b.count(); ++i) {
        SourceReport& source = report.sources[i];
        source.residual = sizes[i] == 0 ? 0 : misses[i] / sizes[i];
        source.iterations = systems[i].iterations;
        source.converged =
            source.residual <= rules.tolerance &&
            source.slice_error <= rules.slice_tolerance.value_or(HUGE_VAL) &&
            source.heavy_quark_residual <= rules.heavy_quark_tolerance.value_or(HUGE_VAL);
        corrected[i] = source.residual > rules.tolerance && std::isfinite(source.residual) &&
                               source.iterations < rules.max_iterations
                           ? 1
                           : 0;
      }
      if (corrections == 2 || std::count(corrected.begin(), corrected.end(), 1.0) == 0)
        return report;
      Field correction(b.lattice(), b.count());
      axpby(residual, corrected, residual, 0, correction);
      solve_by_parity(correction, residual, sizes, systems, settings);
      axpby(x, 1, x, 1, correction);
    }
  }

  /// Aims for a residual of the tolerance times `sizes`, and adds its iterations to the systems.
  STAPLER_COLD SolveReport solve_by_parity(Field& x, const Field& b,
                                           const std::vector<double>& sizes,
                                           std::vector<detail::System>& systems,
                                           const SolveSettings& settings) const {
    constexpr double attainable = 1e-13;
    const double two_m = 2 * op_.mass().value;
    const Sites p = larger_parity(b);
    Field source(b.lattice(), b.count(), p);
    op_.dslash(source, two_m, b, -1, b);
    const std::vector<double> norms = norm(source);
    for (int i = 0; i < b.count(); ++i) {
      const double tolerance = 0.99 * settings.tolerance * std::fabs(two_m) * sizes[i] / norms[i];
      systems[i].tolerance = std::isfinite(tolerance) ? std::max(tolerance, attainable) : 1;
    }
    Field half = convert<double>(x, p);
    SolveReport report = detail::solve_systems(op_.normal(), half, source, systems, settings);
    for (int i = 0; i < b.count(); ++i) systems[i].iterations = report.sources[i].iterations;

    Field other(b.lattice(), b.count(), detail::opposite(p));
    op_.dslash(other, 1 / two_m, b, -1 / two_m, half);
    copy(x, half);
    copy(x, other);
    return report;
  }

  /// Each source has one vote, whatever its scale.
  static Sites larger_parity(const Field& b) {
    const std::vector<double> even = norm(convert<double>(b, Sites::even));
    const std::vector<double> odd = norm(convert<double>(b, Sites::odd));
    int votes = 0;
    for (int i = 0; i < b.count(); ++i)
      votes += static_cast<int>(odd[i] > 2 * even[i]) - static_cast<int>(even[i] > 2 * odd[i]);
    return votes > 0 ? Sites::odd : Sites::even;
  }

  StaggeredOperator<Backend> op_;
};

}  // namespace stapler
