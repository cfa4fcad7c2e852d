// Forces and flow the slow and obvious way, path by path.
#pragma once

#include "naive/quarks.hpp"

namespace naive {

/// Of the plaquette, the rectangle and the parallelogram, each times beta.
using LoopWeights = std::array<double, 3>;

/// Evaluates each link once. It is for one thread.
Links remembered(const Links& links);

Matrix traceless_antihermitian(const Matrix& a);
/// By its series, in long double.
Matrix exponential(const Matrix& a);

Links gauge_force(const Links& u, const LoopWeights& weights);
/// One step of Lüscher's scheme, as he writes it.
Links flow_step(const Links& u, const LoopWeights& weights, double step);

/// The derivative of Σ weight |D X|² by the links that span so many hops, where each v has X on the
/// even sites and D X on the odd ones.
Links outer_products(const std::vector<Vectors>& v, const std::vector<double>& weights, int hops,
                     const Site& extents);

/// The derivative of polar(v) along a direction, by differentiating Newton's iteration. That map is
/// its own adjoint.
Matrix polar_derivative(const Matrix& v, const Matrix& along);

/// The forces of S = Re Tr Σ (fat_bar† fat + long_bar† long).
Links improved_force(const Links& u, const Links& fat_bar, const Links& long_bar,
                     const Coefficients& c);
Links hisq_force(const Links& u, const Links& fat_bar, const Links& long_bar, double epsilon);

}  // namespace naive
