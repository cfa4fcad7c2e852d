// Test files are compiled twice: as C++ for the CPU back end, and as CUDA for the GPU's.
#pragma once

#include <algorithm>
#include <tuple>
#include <vector>

#include "naive/table.hpp"
#include "stapler/stapler.hpp"
#include "support/catch.hpp"

namespace test {

#ifdef __CUDACC__
using Backend = stapler::Cuda;
#else
using Backend = stapler::Cpu;
#endif

template <class Codec>
using Float2 = stapler::Storage<stapler::float2, Codec>;
template <class Codec>
using Float4 = stapler::Storage<stapler::float4, Codec>;
template <class Codec>
using Double2 = stapler::Storage<stapler::double2, Codec>;
using Policies =
    std::tuple<Float2<stapler::Recon12>, Float2<stapler::Recon18>, Float4<stapler::Recon12>,
               Float4<stapler::Recon18>, Double2<stapler::Recon12>, Double2<stapler::Recon18>>;

/// One for all tests, so that they also show that nothing stale is left in it.
inline const stapler::Context<Backend>& context() {
  static const auto* const shared = new stapler::Context<Backend>();
  return *shared;
}

inline stapler::Lattice<Backend> lattice(const stapler::Extents& extents) {
  return {context(), extents};
}

inline naive::Table warm_table(const stapler::Extents& extents, std::uint64_t seed = 1) {
  return naive::table_of(stapler::warm_start(lattice(extents), {seed}));
}

template <class Choice = double, class Group = stapler::SU3>
auto field_of(const naive::Table& table) {
  const auto& n = table.extents;
  return stapler::import_links<Choice, Group>(lattice({{n[0], n[1], n[2], n[3]}}),
                                              stapler::natural_order(table.reals));
}

template <class Field>
double error_of(const Field& field, const naive::Links& expected, std::size_t samples = 0) {
  return naive::relative_error(naive::table_of(field), expected, samples);
}

/// Not REQUIRE(a == b), which would print both fields.
template <class A, class B>
bool same_bits(const A& a, const B& b) {
  return naive::table_of(a).reals == naive::table_of(b).reals;
}

/// NaN if there is one.
template <class A, class B>
double largest_difference(const A& a, const B& b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (std::size_t i = 0; i < a.size() && !std::isnan(largest); ++i) {
    largest = std::max(std::fabs(static_cast<double>(a[i]) - b[i]), largest);
  }
  return largest;
}

/// Links with MILC's signs, as the product over the hops of the path that each spans.
inline naive::Table with_milc_signs(const naive::Table& bare, int hops = 1) {
  return {bare.extents, [&](naive::Site x, int mu) {
            const std::array<int, 4> exponents{x[3], x[3] + x[0], x[3] + x[0] + x[1], 0};
            double sign = 1;
            for (int hop = 0; hop < hops; ++hop) {
              if (exponents[mu] % 2 == 1 || (mu == 3 && (x[3] + hop + 1) % bare.extents[3] == 0))
                sign = -sign;
            }
            return naive::operator*(sign, bare(x, mu));
          }};
}

/// g(x) U g(x + hops mu)†, with g taken from the x links of another field.
inline naive::Table transformed(const naive::Table& u, const naive::Table& g, int hops = 1) {
  return {u.extents, [&](naive::Site x, int mu) {
            naive::Site end = x;
            end[mu] += hops;
            using naive::operator*;
            return g(x, 0) * u(x, mu) * naive::adjoint(g(end, 0));
          }};
}

/// The reals of a table in MILC order.
template <class T = double>
std::vector<T> milc_array(const naive::Table& table) {
  std::vector<T> array;
  for (const int parity : {0, 1}) {
    for (std::size_t i = 0; i < table.volume(); ++i) {
      const auto x = table.site(i);
      if ((x[0] + x[1] + x[2] + x[3]) % 2 != parity) continue;
      for (std::size_t k = 0; k < 72; ++k) array.push_back(static_cast<T>(table.reals[72 * i + k]));
    }
  }
  return array;
}

template <class T = double>
std::array<std::vector<T>, 4> qdp_arrays(const naive::Table& table) {
  std::array<std::vector<T>, 4> arrays;
  const auto all = milc_array<T>(table);
  for (std::size_t i = 0; i < all.size(); ++i) arrays[i / 18 % 4].push_back(all[i]);
  return arrays;
}

}  // namespace test

using naive::operator*;  // NOLINT(misc-unused-using-decls)
using naive::operator+;  // NOLINT(misc-unused-using-decls)
