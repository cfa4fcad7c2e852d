// For the tests of spinor fields and Wilson quarks.
#pragma once

#include "support/quarks.hpp"

namespace test {

using SpinPolicies = std::tuple<stapler::double2, stapler::float4, stapler::float2, stapler::Half>;
template <class P = double>
using Spinors = stapler::SpinorField<Backend, P>;

inline Spinors<> spinor_noise(const stapler::Lattice<Backend>& on, int count,
                              stapler::Sites sites = stapler::Sites::all, std::uint64_t seed = 1) {
  return stapler::random_sources<4>(on, count, stapler::Noise::gaussian, {seed}, sites);
}

inline Spinors<> spinors_of(const stapler::Lattice<Backend>& on,
                            const std::vector<naive::SpinorTable>& tables) {
  Spinors<> field(on, static_cast<int>(tables.size()));
  for (int i = 0; i < field.count(); ++i)
    stapler::import_vectors(
        field, stapler::natural_order(naive::local_part(tables[i], on.geometry()).reals),
        stapler::GammaBasis::degrand_rossi, stapler::Batch{i, 1});
  return field;
}

template <class Field>
double spinor_error(const Field& field, int source, const naive::Spinors& expected) {
  return naive::relative_error(naive::vectors_of(field, source), expected);
}

/// An operator, and the naive one on the same links.
struct Wilson {
  stapler::WilsonOperator<Backend> op;
  naive::Wilson naive;

  template <class Links>
  Wilson(const Links& links, double kappa, double csw = 0,
         const stapler::DiracOptions& options = {})
      : op(links, {kappa}, {csw}, options), naive{naive::table_of(links), kappa, csw} {
    for (int mu = 0; mu < 4 && options.boundary; ++mu)
      naive.boundary[mu] = {options.boundary->phase[mu].re, options.boundary->phase[mu].im};
  }

  /// |b - M x| / |b|
  double residual(const Spinors<>& x, const Spinors<>& b, int source) const {
    const naive::SpinorTable solution = naive::vectors_of(x, source);
    return naive::relative_error({solution.extents, naive.apply(std::cref(solution))},
                                 naive::vectors_of(b, source));
  }
};

}  // namespace test
