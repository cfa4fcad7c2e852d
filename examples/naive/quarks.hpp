// The staggered operator the slow and obvious way, to check the library against.
#pragma once

#include "naive/naive.hpp"

namespace naive {

using Vector = std::array<std::complex<double>, 3>;
/// A periodic vector field.
using Vectors = std::function<Vector(Site)>;
/// The quark field at x + L_mu is this times the field at x.
using Boundary = std::array<std::complex<double>, 4>;

inline constexpr Boundary antiperiodic{1.0, 1.0, 1.0, -1.0};

Vector operator*(const Matrix& m, const Vector& v);

/// a u + b v
Vectors combine(std::complex<double> a, const Vectors& u, std::complex<double> b, const Vectors& v);

/// D v, from links without phases. `naik` may be empty.
Vectors dslash(const Links& fat, const Links& naik, const Site& extents, const Vectors& v,
               const Boundary& boundary = antiperiodic);

/// All vectors of a lattice, of 3 or 12 complex numbers each, in natural order.
template <int Size>
struct SiteTable {
  using Value = std::array<std::complex<double>, Size>;
  using Values = std::function<Value(Site)>;
  Site extents;
  std::vector<double> reals;

  explicit SiteTable(Site lattice_extents);
  SiteTable(Site lattice_extents, const Values& values);

  Value operator()(Site x) const;
  std::size_t volume() const { return reals.size() / 2 / Size; }
};

using VectorTable = SiteTable<3>;

/// ‖found - expected‖ / ‖expected‖ over all sites, or over `samples` of them. Where `expected` is
/// zero, it is the absolute error.
double relative_error(const SiteTable<3>& found, const SiteTable<3>::Values& expected,
                      std::size_t samples = 0);
double relative_error(const SiteTable<12>& found, const SiteTable<12>::Values& expected,
                      std::size_t samples = 0);

}  // namespace naive
