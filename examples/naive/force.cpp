#include "naive/force.hpp"

#include <cstdlib>
#include <map>
#include <memory>

namespace naive {
namespace {

using Steps = std::vector<int>;

Matrix inverse_adjoint(const Matrix& a) {
  Matrix cofactors{};
  for (int k = 0; k < 9; ++k) {
    const int i = k / 3, j = k % 3;
    cofactors[i][j] = std::conj(a[(i + 1) % 3][(j + 1) % 3] * a[(i + 2) % 3][(j + 2) % 3] -
                                a[(i + 1) % 3][(j + 2) % 3] * a[(i + 2) % 3][(j + 1) % 3]);
  }
  return 1.0 / std::conj(determinant(a)) * cofactors;
}

/// Of these paths from any site, those that use the link (x, nu). Each is weighted by `bar` at its
/// first site.
Matrix through_link(const Links& u, Site x, int nu, const std::vector<Steps>& paths,
                    const std::function<Matrix(Site)>& bar) {
  Matrix sum{};
  for (const Steps& steps : paths) {
    Site start = x;
    for (auto step = steps.begin(); step != steps.end(); ++step) {
      const int axis = std::abs(*step) - 1;
      if (*step < 0) ++start[axis];
      if (axis == nu) {
        Site next = x;
        if (*step > 0) ++next[nu];
        const Matrix before = path(u, start, {steps.begin(), step});
        const Matrix after = path(u, next, {step + 1, steps.end()});
        const Matrix term = adjoint(before) * bar(start) * adjoint(after);
        sum = sum + (*step > 0 ? term : adjoint(term));
      }
      if (*step > 0) --start[axis];
    }
  }
  return sum;
}

Links smearing_derivative(const Links& u, const Links& fat_bar, const Links& long_bar,
                          const Coefficients& c) {
  return [=](Site x, int nu) {
    Matrix sum{};
    for (int mu = 0; mu < 4; ++mu) {
      const auto paths = smearing_paths(mu);
      for (int kind = 0; kind < 6; ++kind) {
        const auto bar = [&](Site y) { return (kind == 1 ? long_bar : fat_bar)(y, mu); };
        if (c[kind] != 0) sum = sum + c[kind] * through_link(u, x, nu, paths[kind], bar);
      }
    }
    return sum;
  };
}

Matrix force_from(const Matrix& u_bar, const Matrix& u) {
  return -1.0 * traceless_antihermitian(u_bar * adjoint(u));
}

std::array<std::vector<Steps>, 3> loops() {
  std::array<std::vector<Steps>, 3> all;
  for (int a = 1; a <= 4; ++a) {
    for (int b = 1; b <= 4; ++b) {
      if (a < b) all[0].push_back({a, b, -a, -b});
      if (a != b) all[1].push_back({a, a, b, -a, -a, -b});
      for (int c = b + 1; a < b && c <= 4; ++c) {
        for (const auto [s, t] : {std::array{b, c}, {b, -c}, {-b, c}, {-b, -c}})
          all[2].push_back({a, s, t, -a, -s, -t});
      }
    }
  }
  return all;
}

}  // namespace

Links remembered(const Links& links) {
  const auto known = std::make_shared<std::map<std::pair<Site, int>, Matrix>>();
  return [links, known](Site x, int mu) {
    const auto [entry, fresh] = known->try_emplace({x, mu});
    if (fresh) entry->second = links(x, mu);
    return entry->second;
  };
}

Matrix traceless_antihermitian(const Matrix& a) {
  Matrix b = 0.5 * (a + -1.0 * adjoint(a));
  const auto mean = (b[0][0] + b[1][1] + b[2][2]) / 3.0;
  for (int i = 0; i < 3; ++i) b[i][i] -= mean;
  return b;
}

Matrix exponential(const Matrix& a) {
  using Long = std::complex<long double>;
  std::array<Long, 9> term{1, 0, 0, 0, 1, 0, 0, 0, 1}, sum = term;
  long double size = 1;
  for (int n = 1; size > 1e-22L; ++n) {
    const auto old = term;
    size = 0;
    for (int k = 0; k < 9; ++k) {
      term[k] = 0;
      for (int j = 0; j < 3; ++j) term[k] += old[k / 3 * 3 + j] * Long(a[j][k % 3]);
      sum[k] += term[k] /= n;
      size += std::abs(term[k]);
    }
  }
  Matrix result{};
  for (int k = 0; k < 9; ++k) result[k / 3][k % 3] = std::complex<double>(sum[k]);
  return result;
}

Links gauge_force(const Links& u, const LoopWeights& weights) {
  return [u, weights, all = loops()](Site x, int mu) {
    Matrix u_bar{};
    for (int kind = 0; kind < 3; ++kind) {
      if (weights[kind] == 0) continue;
      u_bar = u_bar + -weights[kind] / 3 *
                          through_link(u, x, mu, all[kind], [&](Site y) { return path(u, y, {}); });
    }
    return force_from(u_bar, u(x, mu));
  };
}

Links flow_step(const Links& u, const LoopWeights& weights, double step) {
  return [=](Site x, int mu) {
    std::vector<Links> z;
    Links w = u;
    for (const auto& row :
         {std::array{0.25, 0.0, 0.0}, {-17.0 / 36, 8.0 / 9, 0}, {17.0 / 36, -8.0 / 9, 0.75}}) {
      z.push_back(remembered(gauge_force(w, weights)));
      w = remembered([z, w, row, step](Site y, int nu) {
        Matrix exponent{};
        for (std::size_t i = 0; i < z.size(); ++i)
          exponent = exponent + step * row[i] * z[i](y, nu);
        return exponential(exponent) * w(y, nu);
      });
    }
    return w(x, mu);
  };
}

Links outer_products(const std::vector<Vectors>& v, const std::vector<double>& weights, int hops,
                     const Site& extents) {
  return [=](Site unwrapped, int mu) {
    const Site x = site_at(index_of(unwrapped, extents), extents);
    Site end = x;
    end[mu] += hops;
    const std::array<int, 4> eta{x[3], x[3] + x[0], x[3] + x[0] + x[1], end[3] / extents[3]};
    const double sign = (x[0] + x[1] + x[2] + x[3] + eta[mu]) % 2 == 0 ? -2 : 2;
    Matrix sum{};
    for (std::size_t n = 0; n < v.size(); ++n) {
      const Vector left = v[n](x), right = v[n](end);
      for (int k = 0; k < 9; ++k)
        sum[k / 3][k % 3] += sign * weights[n] * left[k / 3] * std::conj(right[k % 3]);
    }
    return sum;
  };
}

Matrix polar_derivative(const Matrix& v, const Matrix& along) {
  Matrix w = v, change = along;
  for (int step = 0; step < 30; ++step) {
    const Matrix other = inverse_adjoint(w);
    change = 0.5 * (change + -1.0 * (other * adjoint(change) * other));
    w = 0.5 * (w + other);
  }
  return change;
}

Links improved_force(const Links& u, const Links& fat_bar, const Links& long_bar,
                     const Coefficients& c) {
  return [u, u_bar = smearing_derivative(u, fat_bar, long_bar, c)](Site x, int mu) {
    return force_from(u_bar(x, mu), u(x, mu));
  };
}

Links hisq_force(const Links& u, const Links& fat_bar, const Links& long_bar, double epsilon) {
  return [=](Site x, int mu) {
    const Links v = remembered(fat(u, fat7()));
    const Links w_bar = smearing_derivative(remembered(unitarized(v)), remembered(fat_bar),
                                            long_bar, hisq_second_level(epsilon));
    const Links v_bar =
        remembered([&](Site y, int nu) { return polar_derivative(v(y, nu), w_bar(y, nu)); });
    return improved_force(u, v_bar, {}, fat7())(x, mu);
  };
}

}  // namespace naive
