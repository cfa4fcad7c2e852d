#include <random>

#include "support/fixture.hpp"

using namespace stapler;
using test::check_error;

bool backend_available() { return test::Backend::available(); }

namespace lattice_test {

struct IndexMoments {
  STAPLER_HD Array<double, 3> operator()(Site x) const {
    const double index = x.index();
    return {{1, index, index * index}};
  }
};

}  // namespace lattice_test

TEST_CASE("absurd extents are refused") {
  for (const Extents& n : {Extents{0, 4, 4, 4}, Extents{4, -4, 4, 4}, Extents{{4, 4, 4, 1 << 30}},
                           Extents{256, 256, 256, 128}, Extents{32768, 32768, 32768, 32768}}) {
    check_error<InvalidArgument>("absurd extents " + to_string(n), [&] { test::lattice(n); });
  }
}

TEST_CASE("division by multiplication is exact") {
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    const int divisor = i < 1000 ? i + 1 : static_cast<int>(random() >> (1 + i % 30)) | 1;
    const int top = std::numeric_limits<int>::max();
    for (const int n : {0, divisor - 1, divisor, top, top / divisor * divisor - 1,
                        static_cast<int>(random() >> 1)}) {
      REQUIRE(Divisor(divisor).quotient(n) == n / divisor);
    }
  }
}

TEST_CASE("hops wrap around any extent") {
  const Geometry geometry({1, 2, 3, 10});
  for (int index = 0; index < geometry.volume(); ++index) {
    for (int mu = 0; mu < 4; ++mu) {
      for (int steps = -4; steps <= 4; ++steps) {
        Coordinates expected = geometry.coordinates(index);
        const Site there = Site(geometry, expected).hop(mu, steps);
        expected[mu] = (expected[mu] + steps + 60) % geometry.extent(mu);
        REQUIRE(Coordinates{{there[0], there[1], there[2], there[3]}} == expected);
        REQUIRE(geometry.coordinates(there.index()) == expected);
      }
    }
  }
}

TEST_CASE("a sweep visits each site of its region once, in any order") {
  std::mt19937 random(2);
  const auto up_to = [&](int n) { return static_cast<int>(random() % n) + 1; };
  for (int trial = 0; trial < 200; ++trial) {
    const Geometry geometry({up_to(12), up_to(12), up_to(12), up_to(12)});
    Region region{};
    for (int mu = 0; mu < 4; ++mu) {
      region.origin[mu] = up_to(geometry.extent(mu)) - 1;
      region.extents[mu] = up_to(geometry.extent(mu));
    }
    const Sweep sweep(
        geometry, region,
        {{{up_to(8), up_to(4), up_to(4), up_to(4)}}, {{up_to(16), up_to(8), up_to(8)}}});
    std::vector<int> visits(geometry.volume());
    for (int n = 0; n < sweep.size(); ++n) ++visits.at(sweep.site(n).index());

    std::vector<int> expected(geometry.volume(), 1);
    for (int index = 0; index < geometry.volume(); ++index) {
      for (int mu = 0; mu < 4; ++mu) {
        const int n = geometry.extent(mu);
        if ((geometry.coordinates(index)[mu] - region.origin[mu] + n) % n >= region.extents[mu])
          expected[index] = 0;
      }
    }
    REQUIRE(visits == expected);
  }
}

TEST_CASE("sums cover every site once") {
  const auto lattice =
      test::lattice(GENERATE(Extents{1, 1, 1, 1}, Extents{3, 5, 7, 2}, Extents{18, 10, 22, 26}));
  const auto n = static_cast<double>(lattice.volume());
  const Array<double, 3> exact{{n, n * (n - 1) / 2, (n - 1) * n * (2 * n - 1) / 6}};
  CHECK(sum_over_sites(lattice, lattice_test::IndexMoments{}) == exact);
}

TEST_CASE("an empty launch does nothing") {
  auto gauge = hot_start(test::lattice({2, 3, 4, 5}), {1});
  const Region none = Region::slices(gauge.lattice().geometry(), 3, 1, 0);
  detail::copy_links(gauge.lattice(), gauge.view(), detail::UnitLinks{}, {stencil_order, none});
  CHECK(test::same_bits(gauge, hot_start(gauge.lattice(), {1})));
  CHECK(hisq_link_sets(gauge, {}).empty());
}

TEST_CASE("exhausted memory is an error that leaves the context usable") {
  const Context<test::Backend> small({0, 8'000'000});
  const auto gauge = warm_start(Lattice(small, {8, 8, 8, 8}), {1});
  const std::size_t before = small.memory().in_use();
  CHECK(before == gauge.bytes());
  check_error<OutOfMemory>("of 8.0 MB in use", [&] { hisq_links(gauge); });
  CHECK(small.memory().in_use() == before);
  CHECK(test::same_bits(
      long_links(gauge, PathCoefficients::asqtad()),
      long_links(warm_start(test::lattice({8, 8, 8, 8}), {1}), PathCoefficients::asqtad())));

  check_error<OutOfMemory>("1159.6 GB needed",
                           [] { cold_start(test::lattice({256, 256, 256, 120})); });
  CHECK(plaquette(cold_start(test::lattice({2, 2, 2, 2}))).mean() == 1);
}

TEST_CASE("a field keeps its context alive") {
  const auto gauge = cold_start(Lattice(Context<test::Backend>(), {2, 4, 2, 4}));
  gauge.lattice().context().release_idle_memory();
  CHECK(link_trace(gauge) == 1);
}
