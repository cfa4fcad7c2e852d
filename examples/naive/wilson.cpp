#include "naive/wilson.hpp"

namespace naive {
namespace {

using Number = std::complex<double>;
constexpr Number i1{0, 1};

void add(Spinor& sum, Number factor, const Spinor& term) {
  for (int n = 0; n < 12; ++n) sum[n] += factor * term[n];
}

}  // namespace

SpinMatrix gamma(int mu, Basis basis) {
  const Number y = basis == Basis::ukqcd ? 1 : -1;
  if (mu == 0) return {{{0, 0, 0, i1}, {0, 0, i1, 0}, {0, -i1, 0, 0}, {-i1, 0, 0, 0}}};
  if (mu == 1) return {{{0, 0, 0, y}, {0, 0, -y, 0}, {0, -y, 0, 0}, {y, 0, 0, 0}}};
  if (mu == 2) return {{{0, 0, i1, 0}, {0, 0, 0, -i1}, {-i1, 0, 0, 0}, {0, i1, 0, 0}}};
  if ((mu == 3) == (basis == Basis::ukqcd))
    return {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, -1, 0}, {0, 0, 0, -1}}};
  return {{{0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}, {0, 1, 0, 0}}};
}

Spinor operator*(const SpinMatrix& m, const Spinor& v) {
  Spinor product{};
  for (int n = 0; n < 12; ++n) {
    for (int s = 0; s < 4; ++s) product[n] += m[n / 3][s] * v[3 * s + n % 3];
  }
  return product;
}

Spinor operator*(const Matrix& m, const Spinor& v) {
  Spinor product{};
  for (int n = 0; n < 12; ++n) {
    for (int c = 0; c < 3; ++c) product[n] += m[n % 3][c] * v[n / 3 * 3 + c];
  }
  return product;
}

Spinors combine(Number a, const Spinors& u, Number b, const Spinors& v) {
  return [=](Site x) {
    Spinor sum{};
    add(sum, a, u(x));
    add(sum, b, v(x));
    return sum;
  };
}

Spinors Wilson::dslash(const Spinors& v, double sign) const {
  return [this, v, sign](Site site) {
    const Site x = site_at(index_of(site, u.extents), u.extents);
    Spinor sum{};
    for (int mu = 0; mu < 4; ++mu) {
      for (const int step : {1, -1}) {
        Site y = x;
        y[mu] += step;
        const Number phase = y[mu] < 0                ? 1.0 / boundary[mu]
                             : y[mu] == u.extents[mu] ? boundary[mu]
                                                      : 1;
        const Spinor moved = (step > 0 ? u(x, mu) : adjoint(u(y, mu))) * v(y);
        add(sum, phase, moved);
        add(sum, sign * step * phase, gamma(mu) * moved);
      }
    }
    return sum;
  };
}

Spinors Wilson::clover(const Spinors& v) const {
  return [this, v](Site x) {
    const Spinor here = v(x);
    Spinor sum = here;
    for (int a = 1; a <= 4 && clover_coefficient != 0; ++a) {
      for (int b = a + 1; b <= 4; ++b) {
        const Links links = std::cref(u);
        const Matrix q = path(links, x, {a, b, -a, -b}) + path(links, x, {b, -a, -b, a}) +
                         path(links, x, {-a, -b, a, b}) + path(links, x, {-b, a, b, -a});
        add(sum, -kappa * clover_coefficient / 8,
            gamma(a - 1) * (gamma(b - 1) * ((q + -1.0 * adjoint(q)) * here)));
      }
    }
    return sum;
  };
}

Spinors Wilson::apply(const Spinors& v, double sign) const {
  return combine(1, clover(v), -kappa, dslash(v, sign));
}

}  // namespace naive
