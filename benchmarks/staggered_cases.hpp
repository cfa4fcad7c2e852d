// The cases for staggered quarks, with HISQ links. Results are checked against the naive operator
// on the same links.
#pragma once

#include "harness.hpp"

namespace bench {

/// The customary count for one site and source.
inline constexpr double dslash_flops = 1146;

template <class Backend>
struct Quarks {
  const naive::Table &fat, &naik;
  stapler::StaggeredOperator<Backend> op;

  static Quarks on(const Harness<Backend>& h, double mass) {
    const auto& [fat, naik] = h.hisq_tables();
    return {fat, naik, {stapler::hisq_links(h.template gauge<double>()), {mass}}};
  }

  naive::Vectors dslash(const naive::VectorTable& v) const {
    return naive::dslash(std::cref(fat), std::cref(naik), fat.extents, std::cref(v));
  }

  /// |b - (4m² + shift - D²) x| / |b|
  double residual(const naive::VectorTable& x, const naive::VectorTable& b, double shift) const {
    const naive::VectorTable hopped(x.extents, dslash(x));
    const double diagonal = 4 * op.mass().value * op.mass().value + shift;
    return naive::relative_error(
        {x.extents, naive::combine(diagonal, std::cref(x), -1, dslash(hopped))}, std::cref(b));
  }

  /// What one pass of D moves for each site of the lattice.
  template <class P>
  double dslash_bytes(int sources) const {
    return (op.template link_bytes<P>() + 2.0 * sources * stapler::detail::vector_bytes<P>) / 2;
  }

  /// The same for the two passes of an iteration, with the seven more vectors that it moves.
  double iteration_bytes(stapler::Precision inner, int sources) const {
    const auto in = [&](auto p) {
      return 2 * dslash_bytes<decltype(p)>(sources) +
             3.5 * sources * stapler::detail::vector_bytes<decltype(p)>;
    };
    return inner == stapler::Precision::half     ? in(stapler::Half{})
           : inner == stapler::Precision::single ? in(float{})
                                                 : in(double{});
  }
};

template <class P, int Sources, class Backend>
Outcome dslash(const Harness<Backend>& h) {
  const int sources = h.sources(Sources);
  using stapler::Sites;
  const auto quarks = Quarks<Backend>::on(h, 0.01);
  const auto exact =
      stapler::random_sources(h.lattice(), sources, stapler::Noise::gaussian, {1}, Sites::odd);
  const auto in = stapler::convert<P>(exact);
  stapler::VectorField<Backend, P> out(h.lattice(), sources, Sites::even);
  const Timing timing = h.time([&] { quarks.op.dslash(out, in); });
  const auto last = naive::vectors_of(exact, sources - 1);
  return {timing,
          naive::relative_error(naive::vectors_of(out, sources - 1), quarks.dslash(last), 20'000),
          naive::tolerance<P>, quarks.template dslash_bytes<P>(sources),
          sources * dslash_flops / 2};
}

/// One colour at the origin, or all three at t = 0, 2, 4...
template <class Backend>
stapler::VectorField<Backend> even_points(const stapler::Lattice<Backend>& lattice, int count) {
  const auto all = stapler::convert<double>(
      stapler::point_sources_at(lattice, points_for(lattice, count, 3)), stapler::Sites::even);
  std::vector<double> reals(std::size_t{3} * lattice.geometry().local_volume() * count);
  stapler::export_vectors(stapler::milc_order(reals), all, stapler::Batch{0, count});
  stapler::VectorField<Backend> sources(lattice, count, stapler::Sites::even);
  stapler::import_vectors(sources, stapler::milc_order(reals));
  return sources;
}

/// Times solve(), and recomputes the residual of its last solution.
template <class Backend, class Solve>
Outcome solved(const Harness<Backend>& h, const Quarks<Backend>& quarks,
               const stapler::VectorField<Backend>& b, double last_shift, Solve solve) {
  const auto [timing, result] = h.time_result(solve);
  const auto& [x, report] = *result;
  const double last = quarks.residual(naive::vectors_of(x, x.count() - 1),
                                      naive::vectors_of(b, b.count() - 1), last_shift);
  const int iterations = report.iterations();
  return {timing,
          std::max(last, report.residual()),
          1e-10,
          iterations * quarks.iteration_bytes(report.inner, b.count()),
          iterations * b.count() * (dslash_flops + 30),
          iterations};
}

template <int Sources, int MilliMass = 10, class Backend>
Outcome cg(const Harness<Backend>& h) {
  const auto quarks = Quarks<Backend>::on(h, 1e-3 * MilliMass);
  const auto b = even_points(h.lattice(), h.sources(Sources));
  return solved(h, quarks, b, 0, [&] { return stapler::cg(quarks.op.normal(), b); });
}

/// A whole solve over its iterations.
template <class Backend>
Outcome cg_iteration(const Harness<Backend>& h) {
  const auto quarks = Quarks<Backend>::on(h, 0.01);
  const auto b = even_points(h.lattice(), 1);
  stapler::SolveSettings settings;
  settings.inner = stapler::Precision::single;
  Outcome outcome =
      solved(h, quarks, b, 0, [&] { return stapler::cg(quarks.op.normal(), b, settings); });
  for (double* value : {&outcome.timing.ms, &outcome.timing.first_ms, &outcome.bytes_per_site,
                        &outcome.flops_per_site})
    *value /= outcome.iterations;
  return outcome;
}

template <class Backend>
Outcome multishift(const Harness<Backend>& h) {
  const auto quarks = Quarks<Backend>::on(h, 0.01);
  const auto b = even_points(h.lattice(), 1);
  std::vector<stapler::Shift> shifts{{0}};
  for (int j = 1; j <= 10; ++j) shifts.push_back({1e-4 * std::pow(3, j)});
  return solved(h, quarks, b, shifts.back().value,
                [&] { return stapler::multishift_cg(quarks.op.normal(), b, shifts); });
}

/// From the gauge field to the pion's three propagators, with the field and its links kept alive.
template <class Backend>
Outcome propagator(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<double>();
  const auto b = stapler::point_sources(h.lattice(), {});
  const auto links = stapler::hisq_links(gauge);
  const auto [timing, result] =
      h.time_result([&] { return stapler::StaggeredSolver(links, {0.01}).solve(b); });
  const auto& [x, report] = *result;
  const auto quarks = Quarks<Backend>::on(h, 0.01);
  const auto last = naive::vectors_of(x, 2);
  const double error = naive::relative_error(
      {last.extents, naive::combine(0.02, std::cref(last), 1, quarks.dslash(last))},
      naive::vectors_of(b, 2));
  const int iterations = report.iterations();
  return {timing,
          std::max(error, report.residual()),
          1e-10,
          iterations * quarks.iteration_bytes(report.inner, 3),
          iterations * 3 * (dslash_flops + 30),
          iterations};
}

template <class Backend>
std::vector<Case<Backend>> staggered_cases() {
  using stapler::Half;
  return {{"hisq_dslash.double", dslash<double, 1>, true},
          {"hisq_dslash.single", dslash<float, 1>, true},
          {"hisq_dslash.half", dslash<Half, 1>, true},
          {"hisq_dslash.single.rhs3", dslash<float, 3>, true},
          {"hisq_dslash.half.rhs3", dslash<Half, 3>, true},
          {"hisq_dslash.single.rhs12", dslash<float, 12>, true},
          {"hisq_dslash.half.rhs12", dslash<Half, 12>, true},
          {"cg_iteration", cg_iteration, true},
          {"cg", cg<1>, true},
          {"cg.rhs3", cg<3>, true},
          {"cg.rhs12", cg<12>, true},
          {"cg.light", cg<1, 2>, true},
          {"multishift", multishift, true},
          {"propagator", propagator, true}};
}

}  // namespace bench
