// Smearing the slow and obvious way, to check the library against: every path is multiplied out
// link by link. It shares no code with the library.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <functional>
#include <vector>

namespace naive {

using Matrix = std::array<std::array<std::complex<double>, 3>, 3>;
/// Coordinates may lie outside the lattice, which is periodic.
using Site = std::array<int, 4>;
/// One-link, Naik, 3-, 5- and 7-staple, Lepage; for links without phases.
using Coefficients = std::array<double, 6>;
/// Links given as a function, so that a check can sample a large lattice.
using Links = std::function<Matrix(Site, int)>;

Matrix operator*(const Matrix& a, const Matrix& b);
Matrix operator*(std::complex<double> s, Matrix a);
Matrix operator+(Matrix a, const Matrix& b);
Matrix adjoint(const Matrix& a);
std::complex<double> determinant(const Matrix& a);

/// The product along a path. Step mu + 1 goes forwards in direction mu, and -(mu + 1) backwards.
Matrix path(const Links& u, Site x, const std::vector<int>& steps);

/// The unitary factor of the polar decomposition, by Newton's iteration in long double.
Matrix polar(const Matrix& v);

/// For each of the coefficients, the paths of a link in direction mu.
std::array<std::vector<std::vector<int>>, 6> smearing_paths(int mu);

Links fat(const Links& u, const Coefficients& c);
Links naik(const Links& u, const Coefficients& c);
Links unitarized(const Links& v);

Coefficients fat7();
Coefficients asqtad(double u0);
Coefficients hisq_second_level(double epsilon);

/// Between sites and their places in natural order.
std::size_t index_of(Site x, const Site& extents);
Site site_at(std::size_t index, const Site& extents);

/// All links of a lattice, in natural order.
struct Table {
  Site extents;
  std::vector<double> reals;

  explicit Table(Site lattice_extents);
  /// Evaluates every link, on all cores.
  Table(Site lattice_extents, const Links& links);

  Matrix operator()(Site x, int mu) const;
  Site site(std::size_t index) const { return site_at(index, extents); }
  std::size_t volume() const { return reals.size() / 72; }
};

double plaquette(const Table& u);

/// ‖found - expected‖ / ‖expected‖ over all links, or over `samples` sites spread from the first to
/// the last. Where `expected` is zero, it is the absolute error.
double relative_error(const Table& found, const Links& expected, std::size_t samples = 0);

}  // namespace naive
