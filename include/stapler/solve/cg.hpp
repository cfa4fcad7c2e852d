// The conjugate gradient method, for any Hermitian positive operator and any number of sources.
#pragma once

#include <chrono>

#include "stapler/solve/reliable_cg.hpp"

namespace stapler {
namespace detail {

/// The inner precision: as named, or the fastest that the operator has. Half pays once the links no
/// longer fit into a GPU's cache, and the CPU gains nothing from it.
template <class Operator, class Backend>
Precision inner_precision(const Lattice<Backend>& lattice, const SolveSettings& settings) {
  static_assert(works_in<Backend, double, Operator>,
                "the operator must be callable as op(out, in) on VectorField<Backend, double>");
  const auto offered = [](Precision precision) {
    return precision == Precision::half
               ? works_in<Backend, Half, Operator>
               : precision == Precision::full || works_in<Backend, float, Operator>;
  };
  if (settings.inner) {
    if (offered(*settings.inner)) return *settings.inner;
    throw InvalidArgument(
        concat("the operator does not work in ", to_string(*settings.inner), " precision"));
  }
  const bool large = !Backend::shares_host_memory && lattice.geometry().local_volume() > 100'000;
  if (large && offered(Precision::half)) return Precision::half;
  return offered(Precision::single) ? Precision::single : Precision::full;
}

template <class Backend, class Operator>
SolveReport solve_systems(const Operator& op, VectorField<Backend>& x,
                          const VectorField<Backend>& b, const std::vector<System>& systems,
                          const SolveSettings& settings) {
  const Precision inner = inner_precision<Operator>(x.lattice(), settings);
  return ReliableCg<Backend, Operator>(op, x, b, systems, settings)
      .solve(inner, settings.inner.value_or(Precision::full));
}

template <class Backend>
void require_system(const VectorStore<Backend>& x, const VectorStore<Backend>& b,
                    const SolveSettings& settings) {
  require_sensible(settings);
  require_covers(b, x, x.sites());
  require_covers(x, b, b.sites());
  if (&x == &b)
    throw InvalidArgument("the solution aliases the source: give it a field of its own");
}

/// Times work(), which gives a report, and throws if that shows a failure.
template <class Backend>
STAPLER_OUTLINE SolveReport reported(const VectorStore<Backend>& b, const SolveSettings& settings,
                                     const std::function<SolveReport()>& work) {
  b.lattice().context().synchronize();
  const auto start = std::chrono::steady_clock::now();
  SolveReport report = work();
  b.lattice().context().synchronize();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  require_converged(report, settings, b.count());
  return report;
}

}  // namespace detail

/// Solves A x = b for each source, with x as the first guess. After a failure x holds the last one.
template <class Backend, class Operator>
SolveReport cg(const Operator& op, VectorField<Backend>& x, const VectorField<Backend>& b,
               const SolveSettings& settings = {}) {
  detail::require_system(x, b, settings);
  return detail::reported(b, settings, [&] {
    return detail::solve_systems(
        op, x, b, std::vector<detail::System>(b.count(), {0, settings.tolerance}), settings);
  });
}

/// The same from a zero guess.
template <class Backend, class Operator>
Solved<VectorField<Backend>> cg(const Operator& op, const VectorField<Backend>& b,
                                const SolveSettings& settings = {}) {
  auto x = shaped_like<double>(b);
  SolveReport report = cg(op, x, b, settings);
  return {std::move(x), std::move(report)};
}

}  // namespace stapler
