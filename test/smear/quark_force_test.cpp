// Outer products, and the chain rule through smearing and unitarization.
#include <cstring>

#include "support/dynamics.hpp"
#include "support/ranks.hpp"

using namespace stapler;
using test::check_error;

namespace {

using Products = OuterProducts<test::Backend>;

/// Σ weight |D X|²
double hopping_action(const test::Operator& op, const test::Vectors<>& x,
                      const std::vector<double>& weights) {
  test::Vectors<> odd(x.lattice(), x.count(), Sites::odd);
  op.dslash(odd, x);
  return std::inner_product(weights.begin(), weights.end(), norm2(odd).begin(), 0.0);
}

/// Any two fields will do for the chain rule.
Products random_products(const Lattice<test::Backend>& lattice, double epsilon = 0) {
  return outer_products(test::noise(lattice, 3), {1, -0.5, 2}, {epsilon});
}

naive::Matrix to_naive(const Matrix<double>& m) {
  naive::Matrix copy;
  for (int k = 0; k < 9; ++k) copy[k / 3][k % 3] = {m(k / 3, k % 3).re, m(k / 3, k % 3).im};
  return copy;
}

}  // namespace

TEST_CASE("outer products equal the naive ones, from vectors and from pairs") {
  const auto lattice = test::lattice({4, 2, 6, 2});
  const std::vector<double> weights{1, -0.5, 2, 0.25};
  const auto v = test::noise(lattice, 4);
  std::vector<naive::Vectors> tables;
  std::vector<double> pairs(std::size_t{2} * 12 * 96);
  for (int n = 0; n < 4; ++n) {
    const auto table = naive::vectors_of(v, n);
    for (int i = 0; i < 6 * 96; ++i)
      pairs[(n / 2 * 96 + i / 6) * 12 + n % 2 * 6 + i % 6] = table.reals[i];
    tables.emplace_back(table);
  }
  HalfWilsonField<test::Backend> paired(lattice, 2);
  import_vectors(paired, natural_order(pairs));
  Products twice = outer_products(paired, weights);
  add_outer_products(twice, v, weights);
  for (const int hops : {1, 3}) {
    CHECK(test::error_of(hops == 1 ? twice.fat : twice.naik,
                         naive::outer_products(tables, {2, -1, 4, 0.5}, hops, {4, 2, 6, 2})) <
          1e-15);
  }
  std::vector<double> last_alone(130);
  last_alone.back() = 1;
  CHECK(test::same_bits(
      outer_products(test::noise(lattice, 130), last_alone).naik,
      outer_products(random_sources(lattice, 1, Noise::gaussian, {1}, Sites::all, 129), {1}).naik));
  CHECK(link_norm2(outer_products(test::Vectors<>(lattice, 0), {}).fat) == 0);
  check_error<InvalidArgument>("4 weights for 3 vectors",
                               [&] { outer_products(test::noise(lattice, 3), weights); });
  check_error<InvalidArgument>(
      "on all sites", [&] { outer_products(test::noise(lattice, 4, Sites::even), weights); });
  check_error<InvalidArgument>("a weight is nan", [&] { outer_products(v, {1, 2, NAN, 4}); });
}

TEST_CASE("the derivative of the unitarization, in closed form, by SVD and with the filter") {
  RandomStream random({5}, 0, 0);
  for (const double small : {1.0, 0.3, 0.05, 1e-3}) {
    const auto left = random.su3(), right = unit_phase(0.1) * random.su3();
    auto values = Matrix<double>::identity();
    values(0, 0).re = small;
    values(1, 1).re = small == 1 ? 1 : 1.7;
    const auto v = left * values * right, w = left * right;
    const auto bar = random.su3() + 0.5 * random.su3();
    const auto expected =
        detail::bit_cast<Matrix<double>>(naive::polar_derivative(to_naive(v), to_naive(bar)));
    // The derivative goes as 1 / small, so rounding v moves it by that squared.
    const double tolerance = 1e-14 / (small * small);
    CHECK(max_abs(polar_derivative_by_svd(v, bar, 0) - expected) < tolerance);
    CHECK(max_abs(polar_derivative(w, hermitian_product(adjoint(w), v), bar) - expected) <
          tolerance);

    const double filter = 0.01;
    const auto along = random.su3();
    const auto filtered = [&](double h) {
      const auto moved = v + h * along;
      const auto q = hermitian_product(adjoint(moved), moved) +
                     (small * small < filter ? filter : 0) * Matrix<double>::identity();
      return real_inner(bar, moved * inverse_sqrt(q, hermitian_eigenvalues(q, 1e-14)));
    };
    CHECK(std::fabs((filtered(1e-5) - filtered(-1e-5)) / 2e-5 -
                    real_inner(polar_derivative_by_svd(v, bar, filter), along)) < 1e-6);
  }
}

TEST_CASE("the asqtad and HISQ forces equal sums over paths") {
  const auto lattice = test::lattice({4, 2, 6, 4});
  const auto gauge = warm_start(lattice, {1});
  const Products products = random_products(lattice, -0.2);
  const naive::Table u = naive::table_of(gauge), f = naive::table_of(products.fat),
                     l = naive::table_of(products.naik);
  test::Momenta asqtad(lattice), hisq(lattice), by_svd(lattice);
  asqtad_force(asqtad, 1, gauge, products, {0.86});
  CHECK(test::error_of(
            asqtad,
            naive::improved_force(std::cref(u), std::cref(f), std::cref(l), naive::asqtad(0.86)),
            12) < 1e-14);
  CHECK(hisq_force(hisq, 1, gauge, products).svd_count == 0);
  CHECK(test::error_of(hisq, naive::hisq_force(std::cref(u), std::cref(f), std::cref(l), -0.2), 1) <
        1e-13);

  ForceSettings careful;
  careful.unitarization.svd = Svd::always;
  CHECK(hisq_force(by_svd, 1, gauge, products, careful).svd_count == 4 * 192);
  CHECK(test::error_of(by_svd, naive::table_of(hisq)) < 1e-13);
  check_error<InvalidArgument>("filter is -1", [&] { hisq_force(hisq, 1, gauge, products, {-1}); });
}

TEST_CASE("the HISQ force is the slope of the action, for several epsilons and twisted quarks") {
  const auto lattice = test::lattice({2, 4, 2, 6});
  const auto gauge = warm_start(lattice, {2});
  const DiracOptions twisted{Boundary::antiperiodic().twisted({0.3, 0, 1, 2})};
  const std::vector<double> weights{1, -0.3};
  const auto x = test::noise(lattice, 2, Sites::even);
  const auto op = [&](const test::Gauge& u, double epsilon) {
    return test::Operator(hisq_links(u, {epsilon}), {0}, twisted);
  };
  std::vector<Products> sets;
  for (const double epsilon : {-0.1, 0.0, -0.3})
    sets.push_back(outer_products(with_dslash(op(gauge, epsilon), x), weights, {epsilon},
                                  twisted.boundary.value_or(Boundary{})));
  test::Momenta force(lattice);
  hisq_force(force, 1, gauge, sets);
  CHECK(test::slope_error(gauge, force, [&](const test::Gauge& u) {
          double sum = 0;
          for (const Products& set : sets)
            sum += hopping_action(op(u, set.epsilon.value), x, weights);
          return sum;
        }) < 1e-9);
}

TEST_CASE("the HISQ force equals MILC's", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const auto gauge = read_gauge(test::context(), *data / "gauge/lat.sample.l4448");
  std::vector<Products> sets;
  for (const int n : {0, 1}) {
    naive::VectorTable x({4, 4, 4, 8});
    for (int k = 0; k < 3 * 512; ++k) {
      x.reals[2 * k] = std::sin(0.37 * k * (n + 1) + 1);
      x.reals[2 * k + 1] = std::cos(0.91 * k + n);
    }
    const NaikEpsilon epsilon{-0.2 * n};
    const auto even = convert<double>(test::field_of(gauge.lattice(), {x}), Sites::even);
    sets.push_back(
        outer_products(with_dslash(test::Operator(hisq_links(gauge, epsilon), {0}), even),
                       {1 - 0.5 * n}, epsilon));
  }
  test::Momenta gradient(gauge.lattice());
  hisq_force(gradient, -1, gauge, sets);
  const std::string bytes = test::load(*data / "links/l4448.hisq.force.f64");
  std::vector<double> expected(bytes.size() / 8);
  std::memcpy(expected.data(), bytes.data(), bytes.size());
  CHECK(test::largest_difference(naive::table_of(gradient).reals, expected) < 1e-10);
}

TEST_CASE("the HISQ force does not depend on the grid", "[ranks]") {
  using namespace ranks_test;
  const Extents extents{4, 4, 4, 8};
  const auto force = [&](const Lattice<test::Backend>& lattice) {
    test::Momenta momenta(lattice);
    hisq_force(momenta, 1, warm_start(lattice, {1}), random_products(lattice));
    return naive::table_of(momenta).reals;
  };
  const std::vector<double> alone = force(test::lattice(extents));
  for (const int mask : {1, 6, 15})
    CHECK(test::largest_difference(force(split(extents, {{}, mask})), alone) < 1e-12);
  for (const Extents& grid :
       {Extents{size(), 1, 1, 1}, {1, std::min(size(), 2), (size() + 1) / 2, 1}}) {
    if (grid[0] <= 2) CHECK(test::largest_difference(force(split(extents, {grid})), alone) < 1e-12);
  }
}
