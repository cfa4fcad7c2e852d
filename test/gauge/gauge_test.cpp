#include <numeric>
#include <set>

#include "support/fixture.hpp"

using namespace stapler;
using test::check_error;

TEMPLATE_LIST_TEST_CASE("observables equal the naive ones", "", test::Policies) {
  const auto table = test::warm_table({3, 4, 5, 6});
  const auto gauge = test::field_of<TestType>(table);
  const double bound = naive::tolerance<typename TestType::Real> / 10;
  CHECK(std::fabs(plaquette(gauge).mean() - naive::plaquette(table)) < bound);
  long double trace = 0;
  for (std::size_t i = 0; i < table.reals.size(); i += 18)
    trace += table.reals[i] + table.reals[i + 8] + table.reals[i + 16];
  CHECK(std::fabs(link_trace(gauge) - trace / (12 * table.volume())) < bound);
  CHECK(std::fabs(link_norm2(gauge) - 1) < bound);
}

TEST_CASE("a cold start is ordered and a hot one has the moments of the Haar measure") {
  const auto lattice = test::lattice({8, 8, 8, 8});
  CHECK(plaquette(cold_start(lattice)).mean() == 1);
  const auto hot = hot_start(lattice, {1});
  CHECK(std::fabs(plaquette(hot).mean()) < 0.006);
  CHECK(test::same_bits(hot, hot_start(lattice, {1})));
  CHECK_FALSE(test::same_bits(hot, hot_start(lattice, {2})));

  // The means of |Tr U|² and (Tr U)³ count the singlets in 3 x 3* and 3 x 3 x 3: one each.
  const auto table = naive::table_of(hot);
  std::complex<double> square;
  std::complex<double> cube;
  for (std::size_t link = 0; link < 4 * table.volume(); ++link) {
    const auto u = table(table.site(link / 4), static_cast<int>(link % 4));
    const auto trace = u[0][0] + u[1][1] + u[2][2];
    square += std::norm(trace) / 16384;
    cube += trace * trace * trace / 16384.0;
  }
  CHECK(std::abs(square - 1.0) < 0.04);
  CHECK(std::abs(cube - 1.0) < 0.08);
}

TEST_CASE("staples equal their two paths, and are their own adjoint") {
  const Extents extents{3, 4, 2, 5};
  const auto u = test::warm_table(extents);
  const naive::Table middle(u.extents, naive::fat(test::warm_table(extents, 2), naive::fat7()));
  const auto gauge = test::field_of(u);
  GeneralField<test::Backend> out(gauge.lattice());
  for (int a = 0; a < 4; ++a) {
    staples(out, gauge, test::field_of<double, General>(middle), a);
    CHECK(test::error_of(out, [&](naive::Site x, int mu) {
            const naive::Links mixed = [&](naive::Site y, int nu) {
              return nu == mu ? middle(y, nu) : u(y, nu);
            };
            if (mu == a) return naive::Matrix{};
            return naive::path(mixed, x, {a + 1, mu + 1, -a - 1}) +
                   naive::path(mixed, x, {-a - 1, mu + 1, a + 1});
          }) < 1e-15);
  }
  const auto dot = [](const naive::Table& a, const naive::Table& b) {
    return std::inner_product(a.reals.begin(), a.reals.end(), b.reals.begin(), 0.0L);
  };
  const auto left = dot(u, naive::table_of(out));
  staples(out, gauge, gauge, 3);
  CHECK(std::fabs(dot(naive::table_of(out), middle) / left - 1) < 1e-14);
  check_error<InvalidArgument>("direction is 4", [&] { staples(out, gauge, gauge, 4); });
  check_error<InvalidArgument>("aliases", [&] { staples(out, gauge, out, 0); });
}

TEST_CASE("each link is in one class, and no plaquette has two links of one") {
  const Geometry geometry(GENERATE(Extents{2, 4, 6, 2}, Extents{3, 5, 2, 4}, Extents{3, 3, 3, 7}));
  std::vector<int> class_of(std::size_t{4} * geometry.volume(), -1);
  for (int number = 0; number < detail::LinkClass::count(geometry); ++number) {
    for (int index = 0; index < geometry.volume(); ++index) {
      const Site x(geometry, natural_coordinates(index, geometry.extents()));
      const int mu = detail::LinkClass{number, all_even(geometry.extents())}.direction(x);
      if (mu >= 0) REQUIRE(std::exchange(class_of[link_number(x, mu)], number) == -1);
    }
  }
  for (int index = 0; index < geometry.volume(); ++index) {
    const Site x(geometry, natural_coordinates(index, geometry.extents()));
    for (int mu = 0; mu < 4; ++mu) {
      for (int nu = 0; nu < mu; ++nu) {
        const std::set<int> classes{-1, class_of[link_number(x, mu)], class_of[link_number(x, nu)],
                                    class_of[link_number(x.hop(mu, 1), nu)],
                                    class_of[link_number(x.hop(nu, 1), mu)]};
        REQUIRE(classes.size() == 5);
      }
    }
  }
}

TEMPLATE_LIST_TEST_CASE("over-relaxation moves the links and keeps the action", "",
                        test::Policies) {
  const auto start = test::warm_table(GENERATE(Extents{4, 2, 6, 8}, Extents{3, 4, 5, 2}));
  auto gauge = test::field_of<TestType>(start);
  overrelax(gauge);
  CHECK(test::error_of(gauge, start) > 0.1);
  CHECK(std::fabs(plaquette(gauge).mean() - naive::plaquette(start)) <
        naive::tolerance<typename TestType::Real> / 10);
}

TEST_CASE("the heatbath finds known plaquettes") {
  const auto mean_plaquette = [](auto gauge, double beta, int overrelaxation, int sweeps) {
    Heatbath heatbath({beta, {5}, overrelaxation});
    double sum = 0;
    for (int sweep = -20; sweep < sweeps; ++sweep) {
      heatbath.sweep(gauge);
      if (sweep >= 0) sum += plaquette(gauge).mean();
    }
    return sum / sweeps;
  };
  // The strong-coupling series, beta/18 + beta²/216 - 5 beta⁴/93312, within four standard errors.
  CHECK(std::fabs(mean_plaquette(cold_start<float>(test::lattice({5, 6, 7, 4})), 1, 0, 80) -
                  0.06013) < 0.0015);
  // The infinite-volume value, from which 8^4 differs by less than 0.001.
  CHECK(std::fabs(mean_plaquette(cold_start(test::lattice({8, 8, 8, 8})), 6, 1, 30) - 0.5937) <
        0.002);
}

#ifdef __CUDACC__
TEST_CASE("more links than a GPU updates at once reach the known plaquette", "[large]") {
  auto gauge = cold_start(test::lattice({18, 18, 20, 36}));
  Heatbath heatbath({6});
  for (int sweep = 0; sweep < 100; ++sweep) heatbath.sweep(gauge);
  // One field's plaquette scatters by 0.0002.
  CHECK(std::fabs(naive::plaquette(naive::table_of(gauge)) - 0.5937) < 0.001);
}
#endif

TEST_CASE("a chain continues bit for bit from its seed and count") {
  const auto lattice = test::lattice({4, 2, 4, 6});
  auto straight = hot_start(lattice, {3});
  Heatbath heatbath({5.8, {3}});
  heatbath.sweep(straight);
  auto resumed = test::field_of(naive::table_of(straight));
  auto repeated = test::field_of(naive::table_of(straight));
  Heatbath({5.8, {3}, 4, heatbath.sweeps_done()}).sweep(resumed);
  Heatbath({5.8, {3}}).sweep(repeated);
  heatbath.sweep(straight);
  CHECK(test::same_bits(straight, resumed));
  CHECK_FALSE(test::same_bits(straight, repeated));
}

TEST_CASE("the heatbath refuses what it cannot do") {
  for (const double beta : {-1.0, double{NAN}, double{INFINITY}}) {
    check_error<InvalidArgument>("beta", [&] { Heatbath({beta}); });
  }
  auto thin = cold_start(test::lattice({4, 4, 1, 4}));
  check_error<InvalidArgument>("2 or more", [&] { overrelax(thin); });
}
