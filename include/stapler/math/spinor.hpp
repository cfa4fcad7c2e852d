// Colour vectors with a spin index, and their algebra.
#pragma once

#include <type_traits>

#include "stapler/math/vector.hpp"

namespace stapler {

/// [spin][colour]
template <class T, int Spins>
using SpinVector = Array<ColourVector<T>, Spins>;

template <class T>
using Spinor = SpinVector<T, 4>;

/// The two independent spins of (1 ± γ_mu) ψ, or any pair of colour vectors.
template <class T>
using HalfSpinor = SpinVector<T, 2>;

/// What a vector field has at a site.
template <class T, int Spins>
using SiteVector = std::conditional_t<Spins == 1, ColourVector<T>, SpinVector<T, Spins>>;

/// The vector whose spin s is element(s).
template <int Spins, class Element>
STAPLER_HD auto spin_vector(Element element) {
  Array<decltype(element(0)), Spins> v;
  STAPLER_UNROLL
  for (int s = 0; s < Spins; ++s) v[s] = element(s);
  return v;
}

template <class T, int Spins>
STAPLER_HD auto operator-(const SpinVector<T, Spins>& a, const SpinVector<T, Spins>& b) {
  return spin_vector<Spins>([&](int s) { return a[s] - b[s]; });
}

template <class T, int Spins>
STAPLER_HD auto& operator+=(SpinVector<T, Spins>& a, const SpinVector<T, Spins>& b) {
  return a = a + b;
}

template <class T, int Spins>
STAPLER_HD auto& operator-=(SpinVector<T, Spins>& a, const SpinVector<T, Spins>& b) {
  return a = a - b;
}

/// The factor is a real or complex number, or a colour matrix.
template <class Factor, class T, int Spins>
STAPLER_HD auto operator*(const Factor& factor, const SpinVector<T, Spins>& v) {
  return spin_vector<Spins>([&](int s) { return factor * v[s]; });
}

/// sum + factor v, in fused multiply-adds alone.
template <class Factor, class T, int Spins>
STAPLER_HD auto add_product(const SpinVector<T, Spins>& sum, const Factor& factor,
                            const SpinVector<T, Spins>& v) {
  return spin_vector<Spins>([&](int s) { return add_product(sum[s], factor, v[s]); });
}

/// a†b
template <class T, int Spins>
STAPLER_HD Complex<T> inner(const SpinVector<T, Spins>& a, const SpinVector<T, Spins>& b) {
  Complex<T> sum{};
  STAPLER_UNROLL
  for (int i = 0; i < 3 * Spins; ++i)
    sum = add_product(sum, conj(a[i / 3][i % 3]), b[i / 3][i % 3]);
  return sum;
}

template <class T, int Spins>
STAPLER_HD T norm2(const SpinVector<T, Spins>& v) {
  return inner(v, v).re;
}

template <class To, class From, int Spins>
STAPLER_HD SpinVector<To, Spins> precision_cast(const SpinVector<From, Spins>& v) {
  return spin_vector<Spins>([&](int s) { return precision_cast<To>(v[s]); });
}

}  // namespace stapler
