// Fits the polynomials in H² that smooth and relax.
#pragma once

#include "stapler/measure/sources.hpp"
#include "stapler/multigrid/cycle.hpp"
#include "stapler/multigrid/eigen.hpp"

namespace stapler::detail {

/// The q with q(1) = 1 that makes q† G q least. The ridge keeps the coefficients small enough for
/// the vectors' precision.
STAPLER_COLD inline Polynomial least_polynomial(const Eigen::MatrixXd& gram) {
  Eigen::MatrixXd ridged = gram;
  ridged.diagonal().array() += 1e-9 * gram(0, 0);
  const Eigen::VectorXd q = ridged.ldlt().solve(Eigen::VectorXd::Ones(gram.rows()));
  Polynomial normalised(q.data(), q.data() + q.size());
  for (double& coefficient : normalised) coefficient /= q.sum();
  return normalised;
}

/// The p with 1 - K p = q.
inline Polynomial inverse_for(const Polynomial& q) {
  Polynomial p(q.size() - 1);
  for (std::size_t k = 0; k < p.size(); ++k) p[k] = (k == 0 ? 1 : p[k - 1]) - q[k];
  return p;
}

struct Fit {
  Polynomial q;
  /// What is left of the last residual.
  double rate = 1;
};

/// The q of this degree that leaves the least of a residual after the level's coarse correction.
/// It is fitted to noise, and then also to what each fit so far leaves of that, which are the modes
/// that converge most slowly.
template <class Backend, int Nc, class Operator>
STAPLER_COLD Fit fit_residual_polynomial(const Level<Backend, Nc, Operator>& level, int degree,
                                         Seed seed) {
  using Field = typename Level<Backend, Nc, Operator>::Field;
  Cycle<Backend, Nc, Operator> cycle(level, 1);
  Field r(level.op.lattice(), 1, Sites::even);
  fill_random(r, Noise::z2, seed, Nc);
  std::vector<Field> powers;
  for (int k = 0; k <= degree; ++k) powers.emplace_back(r.lattice(), 1, Sites::even);
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(degree + 1, degree + 1);
  Fit fit;
  double size = norm(r)[0];
  for (int round = 0; round < 3 && size > 0; ++round) {
    axpby(r, 1 / size, r, 0, r);
    copy(powers[0], cycle.corrected(r));
    for (int k = 0; k <= degree; ++k) {
      if (k > 0) level.two_hops(powers[k], 0, nullptr, 1, powers[k - 1], cycle.odd);
      for (int j = 0; j <= k; ++j) gram(k, j) += inner(powers[j], powers[k])[0].re;
    }
    fit.q = least_polynomial(gram);
    for (int k = 0; k <= degree; ++k) axpby(r, fit.q[k], powers[k], k == 0 ? 0 : 1, r);
    fit.rate = size = norm(r)[0];
  }
  return fit;
}

}  // namespace stapler::detail
