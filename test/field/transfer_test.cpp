#include "support/fixture.hpp"

using namespace stapler;
using test::check_error;

static_assert(is_within<SU3, Recon12::Holds> && !is_within<U3, Recon12::Holds> &&
              !is_within<General, Recon12::Holds>);
static_assert(sizeof(stapler::float4) == 16 && alignof(stapler::float4) == 16 &&
              alignof(stapler::double2) == 16);
static_assert(!std::is_copy_constructible_v<GaugeField<test::Backend>>);

TEMPLATE_LIST_TEST_CASE("every order and precision goes in and out", "", test::Policies) {
  const Extents extents{6, 2, 4, 10};
  const auto lattice = test::lattice(extents);
  const naive::Table table = naive::table_of(hot_start(lattice, {1}));
  const auto round_trips = [&](auto real) {
    using T = decltype(real);
    const double bound = sizeof(T) == 8 && sizeof(typename TestType::Real) == 8 ? 1e-15 : 3e-7;
    const auto milc = test::milc_array<T>(table);
    const auto qdp = test::qdp_arrays<T>(table);
    const std::vector<T> natural(table.reals.begin(), table.reals.end());

    std::vector<T> one(natural.size());
    std::vector<std::vector<T>> four(4, std::vector<T>(natural.size() / 4));
    export_links(natural_order(one), import_gauge<TestType>(lattice, milc_order(milc)));
    CHECK(test::largest_difference(one, natural) < bound);
    export_links(milc_order(one.data()), import_gauge<TestType>(lattice, qdp_order(qdp)));
    CHECK(test::largest_difference(one, milc) < bound);
    export_links(qdp_order(four), import_gauge<TestType>(lattice, natural_order(natural.data())));
    for (int mu = 0; mu < 4; ++mu) CHECK(test::largest_difference(four[mu], qdp[mu]) < bound);
  };
  round_trips(0.0);
  round_trips(0.0F);
  CHECK(cold_start<TestType>(lattice).bytes() ==
        lattice.volume() * 4 * TestType::Codec::reals * sizeof(typename TestType::Real));
}

TEST_CASE("arrays of several chunks keep their bits, pinned or pageable") {
  const Extents extents{14, 18, 10, 22};
  const auto lattice = test::lattice(extents);
  const auto table = test::warm_table(extents);
  const auto milc = test::milc_array(table);
  const auto qdp = test::qdp_arrays(table);
  const std::size_t quarter = milc.size() / 4;

  PinnedVector<test::Backend, double> pinned(milc.size());
  std::vector<double> pageable(milc.size());
  for (double* data : {pinned.data(), pageable.data()}) {
    const std::array<double*, 4> directions{data, data + quarter, data + 2 * quarter,
                                            data + 3 * quarter};
    export_links(milc_order(data), test::field_of(table));
    CHECK(std::equal(milc.begin(), milc.end(), data));
    export_links(qdp_order(directions), import_gauge(lattice, milc_order(data)));
    for (int mu = 0; mu < 4; ++mu)
      CHECK(std::equal(qdp[mu].begin(), qdp[mu].end(), directions[mu]));
    export_links(natural_order(data), import_gauge(lattice, qdp_order(directions)));
    CHECK(std::equal(table.reals.begin(), table.reals.end(), data));
  }
}

TEST_CASE("phases come off on import and go back on export") {
  const Extents extents = GENERATE(Extents{4, 2, 6, 8}, Extents{2, 4, 2, 2});
  const auto lattice = test::lattice(extents);
  const auto bare = test::warm_table(extents);
  for (const Hops hops : {Hops::one, Hops::three}) {
    const auto phased = test::milc_array(test::with_milc_signs(bare, static_cast<int>(hops)));
    const auto field = import_gauge<test::Double2<Recon12>>(
        lattice, milc_order(phased).with_phases(Phases::staggered, hops));
    CHECK(test::error_of(field, bare) < 1e-15);
    std::vector<double> back(phased.size());
    export_links(milc_order(back), field);
    CHECK(test::largest_difference(back, phased) < 1e-15);
  }
}

TEST_CASE("widened floats become exactly SU(3), and general links stay as they are") {
  const auto lattice = test::lattice({4, 4, 2, 2});
  const auto floats = test::milc_array<float>(test::warm_table(lattice.extents()));
  const auto gauge = naive::table_of(import_gauge(lattice, milc_order(floats)));
  for (std::size_t i = 0; i < gauge.volume(); ++i)
    REQUIRE(std::abs(naive::determinant(gauge(gauge.site(i), 1)) - 1.0) < 2e-15);

  const auto general = import_links(lattice, milc_order(floats));
  CHECK(test::largest_difference(test::milc_array(naive::table_of(general)), floats) == 0);
  CHECK(test::error_of(convert<double, SU3>(general), gauge) == 0);
  CHECK(test::error_of(convert<float>(general), gauge) < 2e-7);
}

TEST_CASE("links outside the group are refused, with their count and the first") {
  auto table = test::warm_table({4, 3, 2, 5});
  const double flaw = GENERATE(2e-4, NAN, INFINITY);
  table.reals[72 * (1 + 4 * (2 + 3 * (0 + 2 * 3))) + 2 * 18 + 17] += flaw;
  table.reals.back() += flaw;
  const std::string where = " to 0.0001, first at site (1, 2, 0, 3) in direction z";
  check_error<InvalidLinks>("2 link(s) that are not SU(3)" + where, [&] { test::field_of(table); });
  table.reals.assign(table.reals.size(), 0.0);
  check_error<InvalidLinks>("480 link(s) that are not unitary",
                            [&] { test::field_of<double, U3>(table); });
  check_error<InvalidLinks>(
      "phases", [&] { test::field_of(test::with_milc_signs(test::warm_table({2, 2, 2, 2}))); });
}

TEST_CASE("arrays that cannot be right are refused") {
  const auto even = test::lattice({2, 2, 2, 2});
  const auto odd = test::lattice({2, 2, 2, 3});
  std::vector<double> array(72 * odd.volume());
  const auto gauge = cold_start(even);
  check_error<InvalidArgument>("has 1728 reals, but a 2x2x2x2 lattice needs 1152",
                               [&] { import_links(even, milc_order(array)); });
  check_error<InvalidArgument>("has 1728 reals",
                               [&] { export_links(natural_order(array), gauge); });
  check_error<InvalidArgument>("use natural order", [&] { import_links(odd, milc_order(array)); });
  check_error<InvalidArgument>("phases need even extents", [&] {
    import_links(odd, natural_order(array).with_phases(Phases::staggered));
  });
  check_error<InvalidArgument>(
      "null", [&] { import_links(even, milc_order(static_cast<double*>(nullptr))); });
  check_error<InvalidArgument>("4 arrays",
                               [&] { qdp_order(std::vector<double*>(3, array.data())); });
  check_error<InvalidArgument>(
      "aliases", [&] { export_links(qdp_order(std::vector<double*>(4, array.data())), gauge); });
}
