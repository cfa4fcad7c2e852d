// For the tests of forces.
#pragma once

#include <numeric>

#include "naive/force.hpp"
#include "support/quarks.hpp"

namespace test {

using Gauge = stapler::GaugeField<Backend>;
using Momenta = stapler::MomentumField<Backend>;

/// How far the force along a random direction is from minus the action's slope, which is taken to
/// fourth order, relative to the size of the force.
inline double slope_error(const Gauge& gauge, const Momenta& force,
                          const std::function<double(const Gauge&)>& action) {
  const auto direction = stapler::random_momenta(gauge.lattice(), {77});
  Gauge moved(gauge.lattice());
  const auto difference = [&](double h) {
    move_links(moved, h, direction, gauge);
    const double ahead = action(moved);
    move_links(moved, -h, direction, gauge);
    return (ahead - action(moved)) / (2 * h);
  };
  const double slope = (4 * difference(2e-4) - difference(4e-4)) / 3;
  const std::vector<double> f = naive::table_of(force).reals, t = naive::table_of(direction).reals;
  const auto dot = [&](const auto& v) {
    return std::inner_product(f.begin(), f.end(), v.begin(), 0.0);
  };
  return std::fabs(slope + dot(t)) / std::sqrt(dot(f));
}

}  // namespace test
