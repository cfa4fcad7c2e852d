// How the quarks' determinant is split among pseudofermions. K = -D² on the even sites, so that
// det(2m + D) = det(K + 4m²).
#pragma once

#include <map>

#include "stapler/hmc/settings.hpp"
#include "stapler/solve/rational.hpp"

namespace stapler {

/// (det R^power)^copies, where R = (K + 4 mass²) / (K + 4 heavier²), or the numerator alone.
struct Determinant {
  double mass;
  std::optional<double> heavier;
  double power;
  /// Each has a pseudofermion, and they are solved for together.
  int copies;
  NaikEpsilon epsilon;
  /// Functions of K: R^(power / 2), and R^-power twice.
  Rational heatbath{}, action{}, force{};

  /// Such a ratio has a costly force that is small, and so can take long steps.
  bool light() const { return heavier.value_or(HUGE_VAL) <= 0.1; }
};

namespace detail {

STAPLER_COLD inline void require_mass(double mass) {
  if (!(mass >= 1e-5 && mass <= 1e3))
    throw InvalidArgument(concat("a mass is ", mass, ", and must be from 1e-5 to 1000"));
}

/// For each epsilon, the number of flavours at each mass.
STAPLER_COLD inline auto flavours_by_epsilon(const std::vector<Flavour>& flavours) {
  std::map<double, std::map<double, int>> groups;
  for (const Flavour& flavour : flavours) {
    require_mass(flavour.mass.value);
    if (flavour.count < 1 || flavour.count > 64)
      throw InvalidArgument(
          concat("a flavour count is ", flavour.count, ", and must be from 1 to 64"));
    if (!(std::fabs(flavour.epsilon.value) <= 2))
      throw InvalidArgument(
          concat("a Naik epsilon is ", flavour.epsilon.value, ", and must be from -2 to 2"));
    groups[flavour.epsilon.value][flavour.mass.value] += flavour.count;
  }
  return groups;
}

/// Adds masses without flavours. By default the heaviest is at least 0.1, and no two neighbours are
/// over a factor of ten apart.
STAPLER_COLD inline void add_preconditioning(std::map<double, int>& ladder,
                                             const std::optional<std::vector<double>>& named) {
  for (const double mass : named.value_or(std::vector<double>{})) {
    require_mass(mass);
    if (mass > ladder.begin()->first) ladder.emplace(mass, 0);
  }
  if (named) return;
  if (ladder.rbegin()->first < 0.1) ladder.emplace(0.2, 0);
  for (auto rung = ladder.begin(); std::next(rung) != ladder.end() && rung->first < 0.1;) {
    const double above = std::next(rung)->first;
    if (above > 10.01 * rung->first) {
      ladder.emplace(std::sqrt(above * rung->first), 0);
    } else {
      ++rung;
    }
  }
}

/// A ratio lies between its value at K = 0 and 1, whatever the spectrum.
STAPLER_COLD inline Rational function_of(const Determinant& d, double power, double tolerance,
                                         double limit) {
  const double a = 4 * d.mass * d.mass;
  if (!d.heavier) return approximate_power(power, {a, a + limit}, tolerance).of_sum(a);
  const double b = 4 * *d.heavier * *d.heavier;
  return approximate_power(power, {a / b, 1}, tolerance).of_ratio(a, b);
}

}  // namespace detail

/// Their product is the ensemble's determinant. Those of one epsilon are adjacent.
STAPLER_COLD inline std::vector<Determinant> split_determinant(const std::vector<Flavour>& flavours,
                                                               const RhmcSettings& settings) {
  if (!(settings.spectrum_limit > 0 && settings.spectrum_limit <= 1e6))
    throw InvalidArgument(detail::concat("spectrum_limit is ", settings.spectrum_limit));
  if (!(settings.action_tolerance > 0 && settings.action_tolerance <= 1e-6))
    throw InvalidArgument(
        "action_tolerance must be positive and at most 1e-6, or the Metropolis step would be "
        "wrong");
  if (!(settings.force_tolerance > 0 && settings.force_tolerance <= 0.1))
    throw InvalidArgument("force_tolerance must be positive and at most 0.1");
  std::vector<Determinant> all;
  for (auto& [epsilon, ladder] : detail::flavours_by_epsilon(flavours)) {
    detail::add_preconditioning(ladder, settings.preconditioning);
    int count = 0;
    for (auto rung = ladder.begin(); rung != ladder.end(); ++rung) {
      count += rung->second;
      // Each power must be below 1. The last rung has the largest force and the cheapest solves,
      // and a copy for each flavour saves a quarter of the steps.
      const bool last = std::next(rung) == ladder.end();
      const int copies = last ? count : count / 4 + 1;
      Determinant d{rung->first, {}, count / 4.0 / copies, copies, {epsilon}};
      if (!last) d.heavier = std::next(rung)->first;
      const double limit = settings.spectrum_limit;
      d.heatbath = detail::function_of(d, d.power / 2, settings.action_tolerance, limit);
      d.action = detail::function_of(d, -d.power, settings.action_tolerance, limit);
      d.force = detail::function_of(d, -d.power, settings.force_tolerance, limit);
      all.push_back(d);
    }
  }
  return all;
}

}  // namespace stapler
