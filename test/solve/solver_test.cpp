#include <numeric>

#include "support/quarks.hpp"
#include "support/tiled.hpp"

using namespace stapler;
using test::check_error;
using test::failure_of;

namespace {

const test::Dirac& small_dirac() {
  static const auto* const dirac =
      new test::Dirac(test::Dirac::hisq(test::lattice({4, 2, 6, 8}), 0.05));
  return *dirac;
}

/// By the naive operator.
double true_residual(const test::Vectors<>& x, int i, const test::Vectors<>& b, double shift = 0) {
  return naive::relative_error(small_dirac().normal(naive::vectors_of(x, i), shift),
                               naive::vectors_of(b, i % b.count()));
}

/// 1 - Laplacian, in double alone.
struct Smoother {
  const GaugeField<test::Backend>& gauge;

  void operator()(test::Vectors<>& out, const test::Vectors<>& in) const {
    for_each_site<test::Laplacian>(writes(out), reads(gauge), reads(in));
    axpby(out, 1, in, -1, out);
  }
};

}  // namespace

TEST_CASE("CG reaches a true residual in every inner precision, and reports it") {
  const auto b =
      test::noise(small_dirac().op.lattice(), GENERATE(1, 4), GENERATE(Sites::odd, Sites::all));
  for (const Precision inner : test::all_precisions) {
    auto [x, report] = cg(small_dirac().op.normal(), b, test::with_inner(inner));
    CHECK(report.inner == inner);
    CHECK(report.seconds > 0);
    for (int i = 0; i < b.count(); ++i) {
      CHECK(true_residual(x, i, b) <= 1e-10);
      CHECK(std::fabs(true_residual(x, i, b) - report.sources[i].residual) < 1e-13);
    }
    CHECK(cg(small_dirac().op.normal(), x, b).iterations() == 0);
    axpby(x, 1, x, 1e-7, b);
    CHECK(cg(small_dirac().op.normal(), x, b, test::with_inner(inner)).iterations() <
          0.6 * report.iterations());
  }
}

TEST_CASE("sources in a batch do not affect each other, whatever their scale") {
  const auto& lattice = small_dirac().op.lattice();
  const naive::VectorTable one = naive::vectors_of(test::noise(lattice, 1, Sites::even));
  auto b =
      convert<double>(test::field_of(lattice, {one, one, one, one, one, one, one}), Sites::even);
  const std::vector<double> scales{1, 0, 1, 0x1p-100, 0x1p100, 0x1p-700, 0x1p700};
  axpby(b, scales, b, 0, b);
  for (const Precision inner : test::all_precisions) {
    auto x = test::noise(lattice, 7, Sites::even);
    axpby(x, std::vector<double>{0, 1, 0, 0, 0, 0, 0}, x, 0, x);
    const SolveReport report = cg(small_dirac().op.normal(), x, b, test::with_inner(inner));
    CHECK(true_residual(x, 0, b) <= 1e-10);
    for (int i = 1; i < 7; ++i) {
      CHECK(report.sources[i].iterations == (i == 1 ? 0 : report.sources[0].iterations));
      naive::VectorTable expected = naive::vectors_of(x, 0);
      for (double& real : expected.reals) real *= scales[i];
      CHECK((naive::vectors_of(x, i).reals == expected.reals));
    }
  }
  CHECK(cg(small_dirac().op.normal(), test::Vectors<>(lattice)).report.iterations() == 0);
  CHECK(cg(small_dirac().op.normal(), test::Vectors<>(lattice, 0)).report.sources.empty());
}

TEST_CASE("multi-shift and even-odd solves take zero, equal and scaled sources too") {
  const test::Dirac dirac = test::Dirac::hisq(test::lattice({4, 2, 2, 4}), 0.3);
  const auto& lattice = dirac.op.lattice();
  auto b = test::field_of(lattice, std::vector(5, naive::vectors_of(test::noise(lattice, 1))));
  const std::vector<double> scales{1, 0, 1, 0x1p-100, 0x1p100};
  axpby(b, scales, b, 0, b);
  for (const bool shifted : {false, true}) {
    const auto solve = [&](const test::Vectors<>& source, const SolveSettings& settings) {
      return shifted ? multishift_cg(dirac.op.normal(), source, {{0}, {0.5}}, settings)
                     : StaggeredSolver(dirac.op).solve(source, settings);
    };
    for (const Precision inner : test::all_precisions) {
      const auto [x, report] = solve(b, test::with_inner(inner));
      for (int i = 0; i < x.count(); ++i) {
        const int first = i / 5 * 5;
        CHECK(report.sources[i].iterations == (i % 5 == 1 ? 0 : report.sources[first].iterations));
        naive::VectorTable expected = naive::vectors_of(x, first);
        for (double& real : expected.reals) real *= scales[i % 5];
        CHECK((naive::vectors_of(x, i).reals == expected.reals));
      }
    }
    const auto zero = solve(test::Vectors<>(lattice), {});
    CHECK((zero.report.iterations() == 0 && norm2(zero.solution).back() == 0));
    CHECK(solve(test::Vectors<>(lattice, 0), {}).report.sources.empty());

    const SolveReport floor = failure_of("stalled", [&] { solve(b, {1e-20}); });
    CHECK((floor.residual() > 1e-20 && floor.residual() < 1e-13 && floor.iterations() < 3000));
  }

  SolveSettings brief;
  brief.max_iterations = 3;
  const StaggeredSolver solver(dirac.op);
  const SolveReport few = failure_of("max_iterations", [&] { solver.solve(b, brief); });
  brief.on_failure = OnFailure::report;
  const naive::VectorTable x = naive::vectors_of(solver.solve(b, brief).solution);
  CHECK(std::fabs(naive::relative_error(dirac.apply(x), naive::vectors_of(b)) -
                  few.sources[0].residual) < 1e-13);
}

TEST_CASE("a solve that fails is an error with the true residuals") {
  const auto normal = small_dirac().op.normal();
  auto b = test::noise(small_dirac().op.lattice(), 2, Sites::even);
  const std::vector<Shift> shifts{{0}, {100}};
  SolveSettings settings;
  settings.tolerance = 1e-20;
  const SolveReport floor = failure_of("stalled", [&] { cg(normal, b, settings); });
  CHECK((floor.residual() > 1e-20 && floor.residual() < 1e-13 && floor.iterations() < 3000));

  settings = {};
  settings.max_iterations = 20;
  const SolveReport few = failure_of("2 of 4 solve(s) did not converge: max_iterations",
                                     [&] { multishift_cg(normal, b, shifts, settings); });
  settings.on_failure = OnFailure::report;
  const auto [x, report] = multishift_cg(normal, b, shifts, settings);
  CHECK_FALSE(report.converged());
  for (int i = 0; i < 4; ++i)
    CHECK(std::fabs(true_residual(x, i, b, shifts[i / 2].value) - few.sources[i].residual) < 1e-13);

  failure_of("not positive", [&] { multishift_cg(normal, b, {{-6}, {0}}); });
  axpby(b, std::vector<double>{NAN, 1}, b, 0, b);
  const SolveReport spoilt = failure_of("not finite", [&] { cg(normal, b); });
  CHECK((std::isnan(spoilt.residual()) && spoilt.sources[1].converged));
  CHECK(failure_of("not finite", [&] { multishift_cg(normal, b, shifts); }).sources[3].converged);
  CHECK(failure_of("not finite", [&] { StaggeredSolver(small_dirac().op).solve(b); })
            .sources[1]
            .converged);

  check_error<InvalidArgument>("tolerance is 0", [&] { cg(normal, b, {0}); });
  check_error<InvalidArgument>("aliases", [&] { cg(normal, b, b); });
  check_error<InvalidArgument>("shift is inf", [&] { multishift_cg(normal, b, {{HUGE_VAL}}); });
}

TEST_CASE("multi-shift CG meets each shift's tolerance") {
  const auto b = test::noise(small_dirac().op.lattice(), 2, Sites::even);
  const std::vector<Shift> shifts{{0.5, 1e-13}, {0}, {0.02, 1e-4}, {0.02}, {300}};
  for (const Precision inner : test::all_precisions) {
    SolveSettings settings = test::with_inner(inner);
    settings.slice_tolerance.reset();
    auto [x, report] = multishift_cg(small_dirac().op.normal(), b, shifts, settings);
    for (int i = 0; i < x.count(); ++i)
      CHECK(true_residual(x, i, b, shifts[i / 2].value) <
            1.01 * shifts[i / 2].tolerance.value_or(1e-10));
    CHECK(report.sources[4].iterations < 0.7 * report.sources[6].iterations);
    CHECK(report.sources[8].iterations < 12);
    CHECK(multishift_cg(small_dirac().op.normal(), x, b, shifts, settings).iterations() == 0);
  }
  CHECK(multishift_cg(small_dirac().op.normal(), b, {}).solution.count() == 0);
}

TEST_CASE("the solvers take a user's operator") {
  const auto gauge = warm_start(small_dirac().op.lattice(), {3});
  const auto b = test::noise(gauge.lattice(), 2);
  const auto x = multishift_cg(Smoother{gauge}, b, {{0}, {2}}).solution;
  const auto last = naive::vectors_of(x, 3);
  CHECK(
      test::source_error(
          b, 1, naive::combine(3, last, -1, test::naive_laplacian(naive::table_of(gauge), last))) <
      1e-10);
  check_error<InvalidArgument>("does not work in half",
                               [&] { cg(Smoother{gauge}, b, test::with_inner(Precision::half)); });

  // One that is useless in the lower precisions is solved all the same.
  const auto careless = [&](auto& out, const auto& in) {
    small_dirac().op.normal()(out, in);
    if constexpr (!std::is_same_v<decltype(out), test::Vectors<>&>) axpby(out, -1, out, 0, out);
  };
  const auto [y, report] = cg(careless, b);
  CHECK(report.inner == Precision::full);
  CHECK(true_residual(y, 1, b) <= 1e-10);
}

TEST_CASE("M x = b is solved for any source, with any action") {
  const auto& lattice = small_dirac().op.lattice();
  test::Dirac dirac = small_dirac();
  dirac.op = dirac.op.with_mass({GENERATE(0.0005, -0.3)});
  const StaggeredSolver solver(dirac.op);
  for (const auto& b :
       {std::make_shared<test::Vectors<>>(point_sources_at(lattice, {{0, 0, 0, 0}, {1, 0, 0, 0}})),
        std::make_shared<test::Vectors<>>(wall_sources(lattice, 7, Sites::odd)),
        std::make_shared<test::Vectors<>>(test::noise(lattice, 1))}) {
    auto [x, report] = solver.solve(*b);
    const int last = b->count() - 1;
    const double residual =
        naive::relative_error(dirac.apply(naive::vectors_of(x, last)), naive::vectors_of(*b, last));
    CHECK(residual <= 1e-10);
    CHECK(std::fabs(residual - report.sources[last].residual) < 1e-13);
    CHECK(solver.solve(x, *b, {1e-6}).iterations() == 0);
  }
}

TEST_CASE("the heavy-quark residual can be asked for") {
  const test::Dirac dirac = test::Dirac::hisq(test::lattice({18, 2, 2, 10}), 1.0);
  const auto b = convert<double>(point_sources(dirac.op.lattice(), {}), Sites::even);
  const auto heavy_quark_residual = [&](const SolveSettings& settings) {
    const auto [x, report] = cg(dirac.op.normal(), b, settings);
    const auto solution = naive::vectors_of(x);
    const naive::VectorTable r(solution.extents,
                               naive::combine(1, naive::vectors_of(b), -1, dirac.normal(solution)));
    double sum = 0;
    for (std::size_t i = 0; i < r.reals.size(); i += 6) {
      const auto size = [&](const naive::VectorTable& v) {
        return std::inner_product(&v.reals[i], &v.reals[i] + 6, &v.reals[i], 0.0);
      };
      if (size(solution) > 0) sum += size(r) / size(solution);
    }
    const double found = std::sqrt(2 * sum / static_cast<double>(r.volume()));
    CHECK(std::fabs(found / report.sources[0].heavy_quark_residual - 1) < 1e-3);
    return found;
  };
  CHECK(heavy_quark_residual({1e-4, std::nullopt}) > 1e-3);
  CHECK(heavy_quark_residual({1e-4, std::nullopt, 1e-8}) <= 1e-8);
}

TEST_CASE("by default the far time slices of a heavy quark are right") {
  const double mass = GENERATE(0.8, 4.0);
  const test::Dirac dirac = test::Dirac::hisq(test::lattice({2, 2, 2, 96}), mass);
  const auto b = point_sources(dirac.op.lattice(), {1, 0, 0, 0});
  // Richardson's iteration has no rounding error but that of each site's own sum.
  std::vector<double> expected(96);
  for (int colour = 0; colour < 3; ++colour) {
    const naive::VectorTable source = naive::vectors_of(b, colour);
    naive::VectorTable y(source.extents);
    const double step = 1 / (4 * mass * mass + 14);
    for (int i = 0; i < (mass < 1 ? 700 : 250); ++i)
      y = {y.extents, naive::combine(1, std::cref(y), step,
                                     naive::combine(1, std::cref(source), -1, dirac.normal(y)))};
    const naive::VectorTable x = dirac.apply(y, -1);
    for (std::size_t i = 0; i < x.reals.size(); ++i)
      expected[96 * i / x.reals.size()] += x.reals[i] * x.reals[i];
  }
  REQUIRE(expected[48] < 1e-30 * expected[0]);
  const auto worst = [&](const SolveSettings& settings) {
    const std::vector<double> found =
        norm2_by_time(StaggeredSolver(dirac.op).solve(b, settings).solution);
    double error = 0;
    for (int t = 0; t < 96; ++t) error = std::max(error, std::fabs(found[t] / expected[t] - 1));
    return error;
  };
  for (const Precision inner : test::all_precisions) CHECK(worst(test::with_inner(inner)) < 1e-6);
  CHECK(worst({1e-10, std::nullopt}) > 1e-2);
}

TEST_CASE("every slice is right on a long rough lattice, whatever the tolerance and the batch") {
  const auto lattice = test::lattice({2, 2, 2, 192});
  const StaggeredSolver solver(hisq_links(hot_start(lattice, {1})), {0.01});
  const naive::VectorTable even = naive::vectors_of(point_sources(lattice, {}));
  const naive::VectorTable odd = naive::vectors_of(point_sources(lattice, {1, 0, 0, 0}));
  const auto b =
      test::field_of(lattice, {even, odd, {odd.extents, naive::combine(1, even, 1, odd)}});
  const auto tight = solver.solve(b, {1e-12});
  const auto loose = solver.solve(b, {1e-4});
  auto difference = shaped_like<double>(b);
  for (int i = 0; i < 3; ++i) {
    std::vector<double> only(3);
    only[i] = 1;
    axpby(difference, only, tight.solution, 0, b);
    const std::vector<double> sizes = norm2_by_time(difference);
    axpby(difference, -1, difference, only, loose.solution);
    const std::vector<double> errors = norm2_by_time(difference);
    for (int t = 0; t < 192; ++t) CHECK(std::sqrt(errors[t] / sizes[t]) < 5e-7);
  }
  CHECK(solver.solve(test::field_of(lattice, {odd}), {1e-4}).report.iterations() <
        1.1 * loose.report.sources[1].iterations);
}

TEST_CASE("a solution that vanishes on most slices is found") {
  const auto lattice = test::lattice(GENERATE(Extents{4, 4, 2, 8}, Extents{2, 2, 2, 48}));
  const test::Operator op(hisq_links(hot_start(lattice, {1})), {GENERATE(0.01, 0.8)});
  const auto wall = wall_sources(lattice, 0);
  auto b = shaped_like<double>(wall);
  op.apply(b, wall);
  auto x = StaggeredSolver(op).solve(b).solution;
  CHECK(axpby_norm2(x, 1, x, -1, wall)[0] < 1e-20);

  const test::Operator free(cold_start(lattice), {1e-4}, {Boundary::periodic()});
  CHECK(pion_correlator(StaggeredSolver(free)).report.converged());
}

TEST_CASE("alternating operators, sizes and epsilons gives the bits of fresh solves") {
  const auto compute = [](const Context<test::Backend>& context, int i) {
    const auto gauge =
        warm_start(Lattice(context, i % 2 == 0 ? Extents{4, 4, 2, 4} : Extents{2, 6, 4, 2},
                           {{}, i % 4 == 1 ? 9 : 0}),
                   {i % 3 + 1U});
    const auto solver = i % 3 == 0 ? StaggeredSolver(gauge, {0.2})
                                   : StaggeredSolver(hisq_links(gauge, {i < 3 ? 0 : -0.2}), {0.2});
    return pion_correlator(solver).values;
  };
  for (int i = 0; i < 6; ++i)
    CHECK(compute(test::context(), i) == compute(Context<test::Backend>(), i));
}

TEST_CASE("the chain from a gauge field to a pion repeats its bits, and its memory does not grow") {
  const Context<test::Backend> context;
  const Lattice lattice(context, {4, 2, 4, 8});
  const auto pion = [&] {
    const StaggeredSolver solver(hisq_links(warm_start(lattice, {1})), {0.3});
    return norm2_by_time(solver.solve(point_sources(lattice, {})).solution);
  };
  const std::vector<double> first = pion();
  const std::size_t in_use = context.memory().in_use(), peak = context.memory().peak();
  REQUIRE(first[4] > 0);
  for (int n = 1; n < (test::Backend::shares_host_memory ? 4 : 1000); ++n) {
    INFO("round " << n);
    REQUIRE(pion() == first);
    REQUIRE((context.memory().in_use() == in_use && context.memory().peak() == peak));
  }
}

#ifdef __CUDACC__
TEST_CASE("a HISQ solve on 64^3 x 96 is right to the last site", "[large]") {
  constexpr int side = 64, period = 4, slices = 96;
  const Context<test::Backend> context;
  if (!test::has_gigabytes(context, 70)) return;
  // A wall on a field that repeats in space gives a solution that does. No two slices are alike.
  const auto cell = warm_start<float>(Lattice(context, {period, period, period, slices}), {1});
  const auto solve = [&](int extent) {
    const Lattice lattice(context, {extent, extent, extent, slices});
    const auto links = [&] {
      GaugeField<test::Backend, float> gauge(lattice);
      detail::copy_links(lattice, gauge.view(), test::tiled(cell));
      return hisq_links(gauge);
    };
    const StaggeredSolver solver(links(), {2});
    return solver.solve(wall_sources(lattice, slices - 1)).solution;
  };
  const auto expected = solve(period), found = solve(side);

  const std::vector<double> one = norm2_by_time(expected), all = norm2_by_time(found);
  for (int t = 0; t < slices; ++t)
    CHECK(std::fabs(all[t] / one[t] / std::pow(side / period, 3) - 1) < 1e-6);
  const naive::VectorTable tile = naive::vectors_of(expected, 2),
                           whole = naive::vectors_of(found, 2);
  const auto corner = [](const naive::VectorTable& v) {
    const int from = v.extents[0] - period;
    return naive::VectorTable({period, period, period, 1}, [&](naive::Site x) {
      return v({from + x[0], from + x[1], from + x[2], slices - 1});
    });
  };
  CHECK(naive::relative_error(corner(whole), corner(tile)) < 1e-9);
}
#endif
