#include "naive/quarks.hpp"

#include <cmath>

namespace naive {

Vector operator*(const Matrix& m, const Vector& v) {
  Vector product{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) product[i] += m[i][j] * v[j];
  }
  return product;
}

Vectors combine(std::complex<double> a, const Vectors& u, std::complex<double> b,
                const Vectors& v) {
  return [=](Site x) {
    Vector sum = u(x);
    const Vector other = v(x);
    for (int i = 0; i < 3; ++i) sum[i] = a * sum[i] + b * other[i];
    return sum;
  };
}

Vectors dslash(const Links& fat, const Links& naik, const Site& extents, const Vectors& v,
               const Boundary& boundary) {
  return [=](Site site) {
    const Site x = site_at(index_of(site, extents), extents);
    const std::array<int, 4> eta_exponents{x[3], x[3] + x[0], x[3] + x[0] + x[1], 0};
    Vector sum{};
    for (int mu = 0; mu < 4; ++mu) {
      for (const int steps : {1, -1, 3, -3}) {
        const Links& links = std::abs(steps) == 1 ? fat : naik;
        if (!links) continue;
        Site y = x;
        y[mu] += steps;
        std::complex<double> factor = (eta_exponents[mu] % 2 == 0) == (steps > 0) ? 1 : -1;
        for (int at = y[mu]; at >= extents[mu]; at -= extents[mu]) factor *= boundary[mu];
        for (int at = y[mu]; at < 0; at += extents[mu]) factor /= boundary[mu];
        const Vector term = (steps > 0 ? links(x, mu) : adjoint(links(y, mu))) * v(y);
        for (int i = 0; i < 3; ++i) sum[i] += factor * term[i];
      }
    }
    return sum;
  };
}

template <int Size>
SiteTable<Size>::SiteTable(Site lattice_extents)
    : extents(lattice_extents),
      reals(std::size_t{2} * Size * extents[0] * extents[1] * extents[2] * extents[3]) {}

template <int Size>
SiteTable<Size>::SiteTable(Site lattice_extents, const Values& values)
    : SiteTable(lattice_extents) {
#pragma omp parallel for
  for (std::size_t n = 0; n < volume(); ++n) {
    const Value v = values(site_at(n, extents));
    for (int i = 0; i < Size; ++i) {
      reals[2 * (Size * n + i)] = v[i].real();
      reals[2 * (Size * n + i) + 1] = v[i].imag();
    }
  }
}

template <int Size>
auto SiteTable<Size>::operator()(Site x) const -> Value {
  const double* at = &reals[index_of(x, extents) * 2 * Size];
  Value v;
  for (int i = 0; i < Size; ++i, at += 2) v[i] = {at[0], at[1]};
  return v;
}

template struct SiteTable<3>;
template struct SiteTable<12>;

namespace {

template <int Size>
double error_of(const SiteTable<Size>& found, const typename SiteTable<Size>::Values& expected,
                std::size_t samples) {
  const std::size_t count = samples == 0 ? found.volume() : std::min(samples, found.volume());
  double difference = 0;
  double size = 0;
#pragma omp parallel for reduction(+ : difference, size)
  for (std::size_t n = 0; n < count; ++n) {
    const Site x =
        site_at(n * (found.volume() - 1) / std::max<std::size_t>(count - 1, 1), found.extents);
    const auto want = expected(x);
    const auto got = found(x);
    for (int i = 0; i < Size; ++i) {
      difference += std::norm(got[i] - want[i]);
      size += std::norm(want[i]);
    }
  }
  return std::sqrt(size > 0 ? difference / size : difference);
}

}  // namespace

double relative_error(const SiteTable<3>& found, const SiteTable<3>::Values& expected,
                      std::size_t samples) {
  return error_of(found, expected, samples);
}

double relative_error(const SiteTable<12>& found, const SiteTable<12>::Values& expected,
                      std::size_t samples) {
  return error_of(found, expected, samples);
}

}  // namespace naive
