#pragma once

#include <cmath>

#include "stapler/core/annotations.hpp"

namespace stapler {

/// A complex number for kernels, without std::complex's special cases for infinities.
template <class T>
struct Complex {
  T re, im;

  STAPLER_HD friend Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  STAPLER_HD friend Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  STAPLER_HD friend Complex operator-(Complex a) { return {-a.re, -a.im}; }
  STAPLER_HD friend Complex operator*(T s, Complex a) { return {s * a.re, s * a.im}; }
  STAPLER_HD friend Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  STAPLER_HD friend Complex operator/(Complex a, Complex b) {
    return 1 / (b.re * b.re + b.im * b.im) * (a * Complex{b.re, -b.im});
  }
  STAPLER_HD Complex& operator+=(Complex b) { return *this = *this + b; }
  STAPLER_HD Complex& operator-=(Complex b) { return *this = *this - b; }
};

template <class T>
STAPLER_HD Complex<T> conj(Complex<T> a) {
  return {a.re, -a.im};
}

template <class To, class From>
STAPLER_HD Complex<To> precision_cast(Complex<From> a) {
  return {static_cast<To>(a.re), static_cast<To>(a.im)};
}

/// |a|²
template <class T>
STAPLER_HD T norm2(Complex<T> a) {
  return a.re * a.re + a.im * a.im;
}

/// sum + a b, grouped so that it compiles to four fused multiply-adds.
template <class T>
STAPLER_HD Complex<T> add_product(Complex<T> sum, Complex<T> a, Complex<T> b) {
  return {(sum.re + a.re * b.re) - a.im * b.im, (sum.im + a.re * b.im) + a.im * b.re};
}

/// 1 / sqrt(x), which a GPU computes in one step.
template <class T>
STAPLER_HD T inverse_sqrt(T x) {
#ifdef __CUDA_ARCH__
  return ::rsqrt(x);
#else
  return 1 / std::sqrt(x);
#endif
}

/// 1 / x for x within 1e±37, without the GPU's slow path for extreme arguments.
template <class T>
STAPLER_HD T reciprocal(T x) {
#ifdef __CUDA_ARCH__
  float seed = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(seed) : "f"(static_cast<float>(x)));
  T r = seed;
  if constexpr (sizeof(T) > sizeof(float)) {
    const T error = 1 - x * r;
    r += r * (error + error * error);
  }
  return r;
#else
  return 1 / x;
#endif
}

/// The larger number, or NaN if either is.
STAPLER_HD float max_or_nan(float a, float b) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return b > a || std::isnan(b) ? b : a;
#endif
}

/// exp(2 pi i turns)
STAPLER_HD Complex<double> unit_phase(double turns) {
  Complex<double> z{};
#ifdef __CUDA_ARCH__
  ::sincospi(2 * turns, &z.im, &z.re);
#else
  z = {std::cos(2 * M_PI * turns), std::sin(2 * M_PI * turns)};
#endif
  return z;
}

}  // namespace stapler
