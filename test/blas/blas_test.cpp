#include "support/quarks.hpp"

using namespace stapler;
using test::check_error;

TEMPLATE_LIST_TEST_CASE("vector algebra equals sums on the host", "", test::Precisions) {
  const auto lattice = test::lattice({18, 2, 10, 6});
  const Sites sites = GENERATE(Sites::all, Sites::odd);
  const auto x = convert<TestType>(test::noise(lattice, 2, sites));
  auto y = test::noise(lattice, 2, sites, 2);
  const auto xs = naive::vectors_of(x, 1);
  const auto ys = naive::vectors_of(y, 1);
  std::complex<double> product;
  std::vector<double> slices(6);
  for (std::size_t i = 0; i < xs.reals.size(); i += 2) {
    const std::complex<double> z(xs.reals[i], xs.reals[i + 1]);
    product += std::conj(z) * std::complex<double>(ys.reals[i], ys.reals[i + 1]);
    slices[6 * i / xs.reals.size()] += std::norm(z);
  }
  CHECK(std::hypot(inner(x, y)[1].re - product.real(), inner(x, y)[1].im - product.imag()) < 1e-11);

  auto second = shaped_like<double>(y);
  axpby(second, std::vector<double>{0, 1}, x, 0, y);
  CHECK(test::largest_difference(norm2_by_time(second), slices) < 1e-10);

  const std::vector<double> sizes =
      axpby_norm2(y, std::vector<Complex<double>>{{1, 0}, {2, -3}}, x, -0.5, y);
  CHECK(test::source_error(y, 1, naive::combine({2, -3}, xs, -0.5, ys)) < 1e-15);
  CHECK(sizes == norm2(y));
}

TEST_CASE("norms are right at any scale, and parities can be taken apart") {
  const auto v = test::noise(test::lattice({4, 2, 2, 6}), 3);
  auto scaled = shaped_like<double>(v);
  axpby(scaled, std::vector<double>{0x1p-900, 1, 0x1p900}, v, 0, v);
  CHECK(norm(scaled) ==
        std::vector<double>{0x1p-900 * norm(v)[0], norm(v)[1], 0x1p900 * norm(v)[2]});

  auto even = convert<double>(v, Sites::even);
  const auto odd = convert<double>(v, Sites::odd);
  copy(scaled, even);
  copy(scaled, odd);
  CHECK(naive::vectors_of(scaled, 2).reals == naive::vectors_of(v, 2).reals);
  CHECK(norm2(test::Vectors<>(v.lattice(), 0)).empty());

  check_error<InvalidArgument>("has only the odd", [&] { copy(even, odd); });
  check_error<InvalidArgument>("needed on all sites", [&] { inner(v, even); });
  check_error<InvalidArgument>("3 and 1 source(s)",
                               [&] { inner(v, test::Vectors<>(v.lattice())); });
  check_error<InvalidArgument>("2 coefficient(s) for 3",
                               [&] { axpby(even, std::vector<double>{1, 2}, v, 1, v); });
}
