// The chain rule through W = V (V†V)^(-1/2). A bar marks a derivative: δS = Re Tr W̄† δW.
#pragma once

#include "stapler/math/polar.hpp"

namespace stapler {

/// The invariants of a positive matrix H: its eigenvalues are the roots of h³ - u h² + v h - w.
struct Invariants {
  double u, v, w;

  STAPLER_HD explicit Invariants(const Matrix<double>& h)
      : u(trace(h).re), v(0.5 * (u * u - hermitian_norm2(h))), w(hermitian_determinant(h)) {}

  /// Between a third of the least eigenvalue and all of it.
  STAPLER_HD double least() const { return w / v; }
};

/// With V = W H, V̄ = W Z where H Z + Z H = W†W̄ - W̄†W. The Cayley-Hamilton theorem solves that for
/// Z.
STAPLER_HD Matrix<double> polar_derivative(const Matrix<double>& unitary, const Matrix<double>& h,
                                           const Matrix<double>& unitary_bar) {
  const auto [u, v, w] = Invariants(h);
  const double gap = u * v - w, scale = 0.5 / (w * gap);
  const auto turned = adjoint(unitary) * unitary_bar;
  const auto a = scale * (turned - adjoint(turned));
  const auto ha = h * a, hha = h * ha;
  auto z = (gap * a - (u * u) * ha + u * hha) * h;
  z = (z - (u * u * v) * a + (u * u * u + w) * ha - (u * u) * hha) * h;
  return unitary * (z + (u * u * w + v * gap) * a - (u * u * v) * ha + gap * hha);
}

/// The same from the singular values, for any conditioning. If an eigenvalue of V†V is below
/// `filter`, it is the derivative of V (V†V + filter)^(-1/2).
STAPLER_HD Matrix<double> polar_derivative_by_svd(const Matrix<double>& v,
                                                  const Matrix<double>& unitary_bar,
                                                  double filter) {
  const Svd3 svd = singular_values(v);
  const Array<double, 3>& sigma = svd.values;
  const double least = std::fmin(sigma[0], std::fmin(sigma[1], sigma[2]));
  const double added = least * least < filter ? filter : 0;
  const auto s = array_of<3>([&](int i) { return std::sqrt(sigma[i] * sigma[i] + added); });
  const auto bar = svd.left * unitary_bar * adjoint(svd.right);
  const auto inner_bar = Matrix<double>::from([&](int i, int j) {
    // Written so that nothing cancels, nor is divided by a singular value, when nothing is added.
    const double both = s[i] * s[j];
    const double direct = added > 0 ? 1 + added / both : 1;
    const double crossed = added > 0 ? sigma[i] * sigma[j] / both : 1;
    const double sum = s[i] + s[j];
    return (sum > 0 ? 1 / sum : 0) * (direct * bar(i, j) - crossed * conj(bar(j, i)));
  });
  return adjoint(svd.left) * inner_bar * svd.right;
}

}  // namespace stapler
