#include "naive/coarse.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace naive {
namespace {

using Number = std::complex<double>;

Site hopped(Site x, int hop) {
  x[hop % 4] += hop < 4 ? 1 : -1;
  return x;
}

}  // namespace

Numbers::Numbers(Site lattice_extents, int numbers_each)
    : extents(lattice_extents),
      each(numbers_each),
      reals(std::size_t{2} * each * extents[0] * extents[1] * extents[2] * extents[3]) {}

Number* Numbers::at(Site x) {
  return reinterpret_cast<Number*>(reals.data()) + index_of(x, extents) * each;
}
const Number* Numbers::at(Site x) const {
  return reinterpret_cast<const Number*>(reals.data()) + index_of(x, extents) * each;
}

double relative_error(const Numbers& found, const Numbers& expected) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.reals.size(); ++i) {
    difference += std::pow(found.reals.at(i) - expected.reals[i], 2);
    size += std::pow(expected.reals[i], 2);
  }
  return std::sqrt(difference / size);
}

Coarse::Coarse(Site extents, int colours, bool symmetric, std::uint64_t seed)
    : size(2 * colours), x(extents, size * size), y(extents, 8 * size * size) {
  const int square = size * size;
  const auto gamma5 = [&](int i) { return i < colours ? 1.0 : -1.0; };
#pragma omp parallel for
  for (std::size_t n = 0; n < x.volume(); ++n) {
    std::mt19937_64 random(seed * x.volume() + n);
    std::uniform_real_distribution<double> uniform(-0.25 / std::sqrt(size), 0.25 / std::sqrt(size));
    const auto draw = [&] { return Number{uniform(random), uniform(random)}; };
    const Site site = site_at(n, extents);
    Number* own = x.at(site);
    std::generate_n(own, square, draw);
    for (int i = 0; i < size; ++i) {
      own[i * size + i] = 1 + own[i * size + i].real();
      for (int j = 0; j < i && symmetric; ++j)
        own[j * size + i] = gamma5(i) * gamma5(j) * std::conj(own[i * size + j]);
    }
    Number* hops = y.at(site);
    std::generate_n(hops, (symmetric ? 4 : 8) * square, draw);
    for (int mu = 0; mu < 4 && symmetric; ++mu) {
      Number* back = y.at(hopped(site, mu)) + (4 + mu) * square;
      for (int k = 0; k < square; ++k)
        back[k % size * size + k / size] =
            gamma5(k / size) * gamma5(k % size) * std::conj(hops[mu * square + k]);
    }
  }
}

Numbers Coarse::forward_hops() const {
  Numbers forward(y.extents, y.each / 2);
  for (std::size_t n = 0; n < y.volume(); ++n)
    std::copy_n(y.at(site_at(n, y.extents)), forward.each, forward.at(site_at(n, y.extents)));
  return forward;
}

Numbers Coarse::apply(const Numbers& v, double site_weight, double hop_weight, bool adjoint) const {
  Numbers product(v.extents, size);
#pragma omp parallel for
  for (std::size_t n = 0; n < v.volume(); ++n) {
    const Site site = site_at(n, v.extents);
    Number* out = product.at(site);
    const auto add = [&](double weight, const Number* matrix, const Number* in) {
      for (int k = 0; k < size * size && weight != 0; ++k) {
        const int i = k / size, j = k % size;
        out[adjoint ? j : i] +=
            weight * (adjoint ? std::conj(matrix[k]) * in[i] : matrix[k] * in[j]);
      }
    };
    add(site_weight, x.at(site), v.at(site));
    for (int hop = 0; hop < 8; ++hop) {
      const Site there = hopped(site, hop);
      add(hop_weight,
          adjoint ? y.at(there) + (hop + 4) % 8 * size * size : y.at(site) + hop * size * size,
          v.at(there));
    }
  }
  return product;
}

}  // namespace naive
