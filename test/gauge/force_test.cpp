// Gauge actions, their forces, and the flow.
#include "support/dynamics.hpp"
#include "support/ranks.hpp"

using namespace stapler;
using test::check_error;

namespace {

const std::array gauge_actions{GaugeAction::wilson(5.7), GaugeAction::symanzik(4.2),
                               GaugeAction::one_loop(5.8, {0.85}, 4)};

naive::LoopWeights loop_weights(const GaugeAction& a) {
  return {a.beta * a.plaquette, a.beta * a.rectangle, a.beta * a.parallelogram};
}

}  // namespace

TEST_CASE("the exponential matches a long-double series, for repeated eigenvalues too") {
  const auto lattice = test::lattice({2, 2, 2, 2});
  const naive::Table noise = naive::table_of(random_momenta(lattice, {3}));
  const naive::Table turn = naive::table_of(hot_start(lattice, {4}));
  const naive::Table directions(noise.extents, [&](naive::Site x, int mu) {
    const double gap = mu == 1 ? 0 : 1e-7;
    const naive::Matrix diagonal{
        {{{{0, 1 + gap}, 0, 0}}, {{0, {0, 1 - gap}, 0}}, {{0, 0, {0, -2}}}}};
    if (mu == 0) return 1 / 2.8 * noise(x, mu);
    return 1 / 2.45 * (mu == 3 ? diagonal : turn(x, mu) * diagonal * naive::adjoint(turn(x, mu)));
  });
  const auto momenta = import_momenta(lattice, natural_order(directions.reals));
  for (const double norm : {0.0, 1e-8, 1e-3, 0.5, 1.0, 3.0, 10.0}) {
    auto links = cold_start(lattice);
    move_links(links, norm, momenta, links);
    CHECK(test::error_of(links, [&](naive::Site x, int mu) {
            return naive::exponential(norm * directions(x, mu));
          }) < 5e-16 * (1 + norm * norm));
  }
}

TEST_CASE("momenta have the variance of their kinetic energy in each component") {
  const auto momenta = random_momenta(test::lattice({8, 8, 8, 8}), {1});
  const naive::Table table = naive::table_of(momenta);
  const double links = 4 * 4096;
  std::array<double, 9> squares{};
  for (std::size_t i = 0; i < table.reals.size(); ++i)
    squares[i % 18 / 2] += table.reals[i] * table.reals[i] / links;
  double sum = 0;
  for (int k = 0; k < 9; ++k) {
    CHECK(std::fabs(squares[k] - (k % 4 == 0 ? 2.0 / 3 : 1)) < 4 / std::sqrt(links));
    sum += squares[k];
  }
  CHECK(std::fabs(kinetic_energy(momenta) - links * (sum / 2 - 4)) < 1e-8);
}

TEST_CASE("the gauge force equals a sum over loops, and the action's finite difference") {
  const auto gauge =
      warm_start(test::lattice(GENERATE(Extents{4, 2, 3, 5}, Extents{1, 2, 2, 6})), {2});
  const naive::Table u = naive::table_of(gauge);
  for (const GaugeAction& action : gauge_actions) {
    test::Momenta force(gauge.lattice());
    gauge_force(force, 0.25, gauge, action);
    gauge_force(force, 0.75, gauge, action);
    CHECK(test::error_of(force, naive::gauge_force(std::cref(u), loop_weights(action))) < 1e-14);
    CHECK(test::slope_error(gauge, force,
                            [&](const auto& moved) { return gauge_action(moved, action); }) < 1e-9);
    CHECK(std::fabs(gauge_action(cold_start(gauge.lattice()), action)) < 1e-11);
  }
  test::Momenta force(gauge.lattice()), elsewhere(test::lattice({2, 2, 2, 2}));
  check_error<InvalidArgument>("beta must be", [&] { gauge_force(force, 1, gauge, {-1}); });
  check_error<InvalidArgument>("step is nan", [&] { gauge_force(force, NAN, gauge, {6}); });
  check_error<InvalidArgument>("lattice", [&] { gauge_force(elsewhere, 1, gauge, {6}); });
}

TEST_CASE("the one-loop action equals MILC's", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const auto gauge = read_gauge(test::context(), *data / "gauge/lat.sample.l4448");
  CHECK(std::fabs(gauge_action(gauge, GaugeAction::one_loop(5.8, {0.85}, 4)) - 7270.22962699302) <
        1e-9);
  CHECK(std::fabs(gauge_action(gauge, GaugeAction::one_loop(6.1, {0.84}, 3)) - 7249.9393866241) <
        1e-9);
}

TEST_CASE("a step of the flow equals the scheme written out, and ends at the time asked for") {
  const auto lattice = test::lattice({2, 3, 2, 4});
  const naive::Table u = test::warm_table(lattice.extents());
  auto gauge = test::field_of(u);
  flow_step(gauge, 0.05);
  CHECK(test::error_of(gauge, naive::flow_step(std::cref(u), {3, 0, 0}, 0.05), 3) < 1e-14);

  const auto flowed = [&](const naive::Table& links, double step) {
    auto field = test::field_of(links);
    return gradient_flow(field, {FlowAction::symanzik, step, 0.1});
  };
  const auto rows = flowed(u, 0.03);
  REQUIRE(rows.size() == 5);
  CHECK(rows.back().t == 0.1);
  const double exact = flowed(u, 0.0025).back().energy();
  const double ratio =
      (flowed(u, 0.02).back().energy() - exact) / (flowed(u, 0.01).back().energy() - exact);
  CHECK((ratio > 7 && ratio < 10));
  const FlowRow turned =
      flowed(test::transformed(u, naive::table_of(hot_start(lattice, {9}))), 0.03).back();
  CHECK(std::fabs(turned.energy() - rows.back().energy()) +
            std::fabs(turned.charge - rows.back().charge) <
        1e-13);
  check_error<InvalidArgument>("unstable", [&] { flowed(u, 0.1); });
  check_error<InvalidArgument>("the step is 0,", [&] { flowed(u, 0); });
  check_error<InvalidArgument>("the number of steps is 1e+08", [&] { flowed(u, 1e-9); });
}

TEST_CASE("the longest step of each flow damps the roughest modes") {
  for (const auto& [action, step] :
       {std::pair(FlowAction::wilson, 0.15), {FlowAction::symanzik, 0.09}}) {
    auto gauge = cold_start(test::lattice({2, 2, 2, 2}));
    move_links(gauge, 1e-3, random_momenta(gauge.lattice(), {1}), gauge);
    for (int n = 0; n < 60; ++n) flow_step(gauge, step, action);
    CHECK(1 - plaquette(gauge).mean() < 1e-11);
  }
}

TEST_CASE("t0 and w0 are exact for a cubic, and absent until they are reached") {
  std::vector<FlowRow> rows;
  for (int n = 0; n <= 20; ++n) rows.push_back({0.13 * n, 0.02 * 0.13 * n, 0.01 * 0.13 * n, 0});
  CHECK(std::fabs(scale_t0(rows).value_or(0) - std::cbrt(10.0)) < 1e-13);
  CHECK(std::fabs(scale_w0(rows).value_or(0) - std::pow(10.0 / 3, 1.0 / 6)) < 1e-13);
  rows.resize(10);
  CHECK_FALSE((scale_t0(rows) || scale_w0(rows) || scale_t0({})));
}

TEST_CASE("the gauge force, the flow and the Polyakov loop do not depend on the grid", "[ranks]") {
  using namespace ranks_test;
  const Extents extents{4, 6, 4, 8};
  const naive::Table u = test::warm_table(extents);
  const auto measure = [&](const Lattice<test::Backend>& lattice) {
    auto gauge = warm_start(lattice, {1});
    auto momenta = random_momenta(lattice, {2});
    gauge_force(momenta, 0.1, gauge, gauge_actions[2]);
    std::vector<double> values = naive::table_of(momenta).reals;
    for (int mu = 0; mu < 4; ++mu)
      values.insert(values.end(), {polyakov_loop(gauge, mu).re, polyakov_loop(gauge, mu).im});
    values.push_back(gauge_action(gauge, gauge_actions[2]) / 768);
    const FlowRow row = gradient_flow(gauge, {FlowAction::wilson, 0.1, 0.1}).back();
    values.insert(values.end(), {row.temporal, row.spatial, row.charge});
    return values;
  };
  const std::vector<double> alone = measure(test::lattice(extents));
  std::complex<double> loop;
  for (std::size_t i = 0; i < u.volume(); ++i) {
    const naive::Matrix line = naive::path(std::cref(u), u.site(i), std::vector(8, 4));
    loop += (line[0][0] + line[1][1] + line[2][2]) / (3.0 * 768);
  }
  CHECK(std::abs(loop - std::complex(alone.end()[-6], alone.end()[-5])) < 1e-15);
  CHECK(test::largest_difference(measure(split(extents, {{}, 15})), alone) < 1e-13);
  for (const Extents& grid : grids(extents)) {
    if (split(extents, {grid}).geometry().thinnest() >= 2)
      CHECK(test::largest_difference(measure(split(extents, {grid})), alone) < 1e-13);
  }
}
