#include "support/quarks.hpp"

using namespace stapler;
using test::check_error;

namespace {

/// 1 / (4m² - D²) of the free field, where D² = -Σ (2 f sin p + 2 l sin 3p)² on each momentum.
naive::VectorTable free_inverse(const naive::Site& n, double mass, double f, double l,
                                const Array<double, 4>& twist) {
  return {n, [=](naive::Site x) {
            naive::Vector sum{};
            const int volume = n[0] * n[1] * n[2] * n[3];
            for (int k = 0; k < volume; ++k) {
              double eigenvalue = 4 * mass * mass;
              double phase = 0;
              for (int mu = 0; mu < 4; ++mu) {
                const double p = (2 * M_PI * naive::site_at(k, n)[mu] + twist[mu]) / n[mu];
                eigenvalue += std::pow(2 * f * std::sin(p) + 2 * l * std::sin(3 * p), 2);
                phase += p * x[mu];
              }
              sum[0] += std::polar(1 / (eigenvalue * volume), phase);
            }
            return sum;
          }};
}

}  // namespace

TEST_CASE("the free propagator and condensate match their formulas") {
  const auto gauge = cold_start(test::lattice({4, 6, 2, 8}));
  const bool improved = GENERATE(false, true);
  const double mass = 0.25;
  for (const Array<double, 4>& twist :
       {Array<double, 4>{0, 0, 0, M_PI}, {0, 0, 0, 0}, {0.4, -1, 0, 2}}) {
    const DiracOptions options{Boundary::periodic().twisted(twist)};
    const auto solver = improved ? StaggeredSolver(hisq_links(gauge), {mass}, options)
                                 : StaggeredSolver(gauge, {mass}, options);
    const auto expected =
        free_inverse({4, 6, 2, 8}, mass, improved ? 9.0 / 8 : 1, improved ? -1.0 / 24 : 0, twist);
    const auto quarks = solver.solve(point_sources(gauge.lattice(), {})).solution;
    CHECK(test::source_error(convert<double>(quarks, Sites::even), 0,
                             naive::combine(2 * mass, expected, 0, expected)) < 1e-9);

    const Condensate condensate = chiral_condensate(solver, 24, {1});
    CHECK(std::fabs(condensate.value - 3 * 2 * mass * expected.reals[0]) < 4 * condensate.error);
    CHECK(condensate.error < 0.03 * condensate.value);
    // Half of this solution's time slices vanish.
    CHECK(solver.solve(wall_sources(gauge.lattice(), 0)).report.converged());
  }
}

TEST_CASE("the pion obeys its Ward identity, and counts time from its source") {
  const test::Dirac dirac = test::Dirac::hisq(test::lattice({4, 2, 4, 6}), 0.1);
  const StaggeredSolver solver(dirac.op);
  const auto b = point_sources(dirac.op.lattice(), {1, 1, 2, 5});
  const auto quarks = solver.solve(b).solution;
  const std::vector<double> pion = pion_correlator(solver, {1, 1, 2, 5}).values;
  double difference = 0;
  for (const Complex<double> z : inner(b, quarks)) difference += z.re;
  for (const double value : pion) difference -= 2 * 0.1 * value;
  CHECK(std::fabs(difference) < 1e-9);
  CHECK(pion[2] == norm2_by_time(quarks)[1]);
  check_error<InvalidArgument>("t = 6", [&] { pion_correlator(solver, {0, 0, 0, 6}); });
}

TEST_CASE("the effective mass of a cosh is its mass") {
  for (const double mass : {0.01, 0.7, 5.0}) {
    std::vector<double> correlator(96);
    for (int t = 0; t < 96; ++t) correlator[t] = std::exp(-mass * t) + std::exp(-mass * (96 - t));
    CHECK(test::largest_difference(effective_mass(correlator), std::vector<double>(96, mass)) <
          1e-11);
  }
  CHECK(std::isnan(effective_mass({1, 2, 1, 1})[0]));
}

TEST_CASE("sources have the right support and statistics") {
  const auto lattice = test::lattice({8, 8, 8, 6});
  CHECK(norm2_by_time(wall_sources(lattice, 4, Sites::even)) ==
        std::vector<double>{0, 0, 0, 0, 3 * 256, 0});
  const auto points = point_sources_at(lattice, {{0, 0, 0, 0}, {7, 1, 2, 5}});
  CHECK(norm2(points) == std::vector<double>(6, 1));
  CHECK(naive::vectors_of(points, 4)({7, 1, 2, 5}) == naive::Vector{0, 1, 0});

  const double terms = 3.0 * static_cast<double>(lattice.volume());
  for (const Noise noise : {Noise::gaussian, Noise::z2}) {
    const auto a = random_sources(lattice, 2, noise, {1});
    CHECK(std::fabs(norm2(a)[1] / terms - 1) <= (noise == Noise::z2 ? 0 : 4 / std::sqrt(terms)));
    CHECK(naive::vectors_of(random_sources(lattice, 1, noise, {1}, Sites::all, 1)).reals ==
          naive::vectors_of(a, 1).reals);
    const auto swapped = test::field_of(
        lattice,
        {naive::vectors_of(a, 1), naive::vectors_of(random_sources(lattice, 2, noise, {2}), 1)});
    for (const Complex<double> z : inner(a, swapped)) CHECK(norm2(z) < 16 * terms);
  }
}
