// The algebra of colour vectors.
#pragma once

#include "stapler/math/matrix.hpp"

namespace stapler {

/// The vector whose element i is element(i).
template <class Element>
STAPLER_HD auto colour_vector(Element element) {
  return Array<decltype(element(0)), 3>{{element(0), element(1), element(2)}};
}

template <class T>
STAPLER_HD ColourVector<T> operator-(const ColourVector<T>& a, const ColourVector<T>& b) {
  return colour_vector([&](int i) { return a[i] - b[i]; });
}

template <class T>
STAPLER_HD ColourVector<T>& operator+=(ColourVector<T>& a, const ColourVector<T>& b) {
  return a = a + b;
}

template <class T>
STAPLER_HD ColourVector<T>& operator-=(ColourVector<T>& a, const ColourVector<T>& b) {
  return a = a - b;
}

template <class T>
STAPLER_HD ColourVector<T> operator*(typename Matrix<T>::Real s, const ColourVector<T>& v) {
  return colour_vector([&](int i) { return s * v[i]; });
}

template <class T>
STAPLER_HD ColourVector<T> operator*(Complex<T> s, const ColourVector<T>& v) {
  return colour_vector([&](int i) { return s * v[i]; });
}

template <class T>
STAPLER_HD ColourVector<T> operator*(const Matrix<T>& m, const ColourVector<T>& v) {
  return colour_vector([&](int i) {
    return add_product(add_product(m(i, 0) * v[0], m(i, 1), v[1]), m(i, 2), v[2]);
  });
}

/// sum + m v, in fused multiply-adds alone.
template <class T>
STAPLER_HD ColourVector<T> add_product(const ColourVector<T>& sum, const Matrix<T>& m,
                                       const ColourVector<T>& v) {
  return colour_vector([&](int i) {
    return add_product(add_product(add_product(sum[i], m(i, 0), v[0]), m(i, 1), v[1]), m(i, 2),
                       v[2]);
  });
}

template <class T>
STAPLER_HD ColourVector<T> add_product(const ColourVector<T>& sum, Complex<T> s,
                                       const ColourVector<T>& v) {
  return colour_vector([&](int i) { return add_product(sum[i], s, v[i]); });
}

template <class T>
STAPLER_HD T norm2(const ColourVector<T>& v) {
  return norm2(v[0]) + norm2(v[1]) + norm2(v[2]);
}

template <class To, class From>
STAPLER_HD ColourVector<To> precision_cast(const ColourVector<From>& v) {
  return colour_vector([&](int i) { return precision_cast<To>(v[i]); });
}

}  // namespace stapler
