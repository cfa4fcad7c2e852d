// The cases for forces, the flow and whole trajectories, checked by sums over paths.
#pragma once

#include "link_cases.hpp"
#include "naive/force.hpp"

namespace bench {

/// Each fattening runs twice forwards, for U and for the derivative, and its side links take as
/// much again.
inline constexpr double hisq_force_flops = (1 + 2 * 3.75) * fat_flops + 4 * 20 * product_flops;

template <class Backend>
auto noise_vectors(const Harness<Backend>& h, int count) {
  return stapler::random_sources(h.lattice(), count, stapler::Noise::gaussian, {});
}

template <class Real, class Backend>
Outcome hisq_force(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<Real>();
  const auto products = stapler::outer_products<Real>(noise_vectors(h, 3), {1, 0.5, 2});
  stapler::MomentumField<Backend, Real> momenta(h.lattice());
  const Timing timing = h.time([&] { stapler::hisq_force(momenta, 1, gauge, products); });
  momenta = stapler::MomentumField<Backend, Real>(h.lattice());
  stapler::hisq_force(momenta, 1, gauge, products);
  const naive::Table fat = naive::table_of(products.fat), naik = naive::table_of(products.naik);
  return {
      timing,
      sampled_error(momenta, naive::hisq_force(h.links(), std::cref(fat), std::cref(naik), 0), 2),
      naive::tolerance<Real>, site_bytes<Real>(12 + 2 * 18 + 2 * 8), hisq_force_flops};
}

template <class Backend>
Outcome outer_product(const Harness<Backend>& h) {
  constexpr int terms = 16;
  const auto v = noise_vectors(h, terms);
  std::vector<double> weights;
  std::vector<naive::Vectors> tables;
  for (int n = 0; n < terms; ++n) {
    weights.push_back(1.0 / (n + 1));
    tables.emplace_back(naive::vectors_of(v, n));
  }
  const auto [timing, products] =
      h.time_result([&] { return stapler::outer_products(v, weights); });
  const auto expected = [&](int hops) {
    return naive::outer_products(tables, weights, hops, h.table().extents);
  };
  return {timing,
          std::max(sampled_error(products->fat, expected(1)),
                   sampled_error(products->naik, expected(3))),
          naive::tolerance<double>, terms * 48 + site_bytes<double>(2 * 18), terms * 8 * 72};
}

template <class Backend>
Outcome gauge_force(const Harness<Backend>& h) {
  const auto action = stapler::GaugeAction::one_loop(6, {0.86}, 4);
  const auto gauge = h.template gauge<double>();
  stapler::MomentumField<Backend> momenta(h.lattice());
  const Timing timing = h.time([&] { stapler::gauge_force(momenta, 1, gauge, action); });
  momenta = stapler::MomentumField<Backend>(h.lattice());
  stapler::gauge_force(momenta, 1, gauge, action);
  return {timing,
          sampled_error(momenta, naive::gauge_force(h.links(), {6, 6 * action.rectangle,
                                                                6 * action.parallelogram})),
          naive::tolerance<double>, site_bytes<double>(12 + 2 * 8), 4 * 6 * 23 * product_flops};
}

template <class Backend>
Outcome wilson_flow(const Harness<Backend>& h) {
  auto gauge = h.template gauge<double>();
  const Timing timing = h.time([&] { stapler::flow_step(gauge, 0.01); });
  gauge = h.template gauge<double>();
  stapler::flow_step(gauge, 0.01);
  return {timing, sampled_error(gauge, naive::flow_step(h.links(), {3, 0, 0}, 0.01), few_sites),
          naive::tolerance<double>, site_bytes<double>(12 + 18), 3 * 4 * 15 * product_flops};
}

/// With the parameters of MILC's 2+1+1 ensemble at 0.12 fm and a light mass of a fifth of the
/// strange one, and the default settings. The first trajectories take the quenched field towards
/// that ensemble. The error is |ΔH| for each site.
template <class Backend>
Outcome trajectory(const Harness<Backend>& h) {
  const auto ensemble = stapler::Ensemble::hisq(
      6, {0.86372}, {{{0.0102}, 2}, {{0.0509}, 1}, {{0.635}, 1, {-0.2308}}});
  stapler::RhmcSettings settings;
  settings.tuning = 0;
  stapler::Rhmc rhmc(h.template gauge<double>(), ensemble, settings);
  Timing timing = h.time([&] { rhmc.run(); });
  const stapler::Trajectory& last = rhmc.chain().trajectories.back();
  timing.ms = 1e3 * last.seconds.total;
  const auto volume = static_cast<double>(h.lattice().volume());
  return {timing,
          std::fabs(last.delta_h) / volume,
          1e-3 + 5 / volume,
          0,
          0,
          static_cast<int>(last.iterations),
          {{"steps", std::int64_t{last.steps}},
           {"delta_h", last.delta_h},
           {"solves_ms", 1e3 * last.seconds.solves},
           {"quark_force_ms", 1e3 * last.seconds.quark_force},
           {"links_ms", 1e3 * last.seconds.links},
           {"gauge_force_ms", 1e3 * last.seconds.gauge_force}}};
}

template <class Backend>
std::vector<Case<Backend>> dynamics_cases() {
  return {{"hisq_force.double", hisq_force<double>, true},
          {"hisq_force.single", hisq_force<float>, true},
          {"outer_product.double.terms16", outer_product, true},
          {"gauge_force.double", gauge_force},
          {"wilson_flow.double", wilson_flow},
          {"trajectory", trajectory, true, 24}};
}

}  // namespace bench
