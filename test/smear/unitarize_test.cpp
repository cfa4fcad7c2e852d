#include "support/fixture.hpp"

using namespace stapler;
using test::check_error;
using test::error_of;

namespace {

const Extents small{3, 4, 2, 5};

/// A D B, whose unitary factor is A B, with D the same on all links.
naive::Table with_singular_values(double a, double b, double c) {
  const auto left = naive::table_of(hot_start(test::lattice(small), {1}));
  const auto right = naive::table_of(hot_start(test::lattice(small), {2}));
  const naive::Matrix d{{{a, 0, 0}, {0, b, 0}, {0, 0, c}}};
  return {left.extents, [&](naive::Site x, int mu) { return left(x, mu) * d * right(x, mu); }};
}

UnitarizeSettings with_svd(Svd svd) {
  UnitarizeSettings settings;
  settings.svd = svd;
  return settings;
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("projections onto U(3) and SU(3) equal Newton's iteration", "",
                        test::Policies) {
  using Whole = WithCodec<TestType>;
  const auto v =
      fat_links(test::field_of<TestType>(test::warm_table(small)), PathCoefficients::fat7());
  const auto w = naive::unitarized(naive::table_of(v));
  const auto special = [&](naive::Site x, int mu) {
    return std::pow(naive::determinant(w(x, mu)), -1.0 / 3) * w(x, mu);
  };
  const double bound = naive::tolerance<typename TestType::Real> / 10;
  for (const Svd svd : {Svd::never, Svd::when_needed, Svd::always}) {
    UnitaryField<test::Backend, Whole> u3(v.lattice());
    CHECK(unitarize(u3, v, with_svd(svd)).svd_count == (svd == Svd::always ? 480 : 0));
    CHECK(error_of(u3, w) < bound);
    GaugeField<test::Backend, TestType> su3(v.lattice());
    CHECK(unitarize(su3, v, with_svd(svd)).failures == 0);
    CHECK(error_of(su3, special) < bound);
  }
}

TEST_CASE("hard links are unitarized, by the SVD where it is needed") {
  struct Hard {
    double a, b, c;
    int svd_count;
    double bound;
  };
  const auto hard = GENERATE(
      Hard{1, 1, 1, 0, 2e-15}, Hard{1, 1 + 1e-8, 1 - 1e-8, 0, 2e-15},
      Hard{1, 1, 1 + 1e-6, 0, 2e-15}, Hard{2, 0.7, 0.7, 0, 1e-14}, Hard{1, 0.6, 0.02, 0, 1e-13},
      Hard{1, 0.5, 1e-7, 480, 1e-8}, Hard{1, 1e-3, 1e-3, 480, 1e-12}, Hard{1, 0.5, 0, 480, 1e-14},
      Hard{1e-9, 2e-9, 3e-9, 480, 1e-14}, Hard{1e200, 2e200, 3e200, 480, 1e-14});
  INFO("singular values " << hard.a << ' ' << hard.b << ' ' << hard.c);
  UnitaryField<test::Backend> w(test::lattice(small));
  const auto report =
      unitarize(w, test::field_of<double, General>(with_singular_values(hard.a, hard.b, hard.c)));
  CHECK(report.svd_count == hard.svd_count);
  CHECK(error_of(w, with_singular_values(1, 1, 1)) < hard.bound);
  CHECK(std::fabs(link_norm2(w) - 1) < 1e-14);
}

TEST_CASE("links without an answer are counted, and the next call works") {
  auto v = with_singular_values(1, 0.8, 0.5);
  const auto link = [&](std::size_t site, int mu) {
    return &v.reals[72 * site + std::size_t{18} * mu];
  };
  std::fill_n(link(2 + 3 * (1 + 4 * (0 + 2 * 3)), 3), 18, 0.0);
  std::fill_n(link(100, 0) + 6, 12, 0.0);
  link(119, 2)[5] = NAN;
  UnitaryField<test::Backend> w(test::lattice(small));
  try {
    unitarize(w, test::field_of<double, General>(v));
    FAIL("nothing was thrown");
  } catch (const UnitarizeError& error) {
    CHECK(error.report.failures == 3);
    CHECK(std::string(error.what()).find("3 link(s), first at site (2, 1, 0, 3) in direction t") !=
          std::string::npos);
  }
  const auto ill = test::field_of<double, General>(with_singular_values(1, 0.5, 1e-7));
  check_error<UnitarizeError>("without the SVD", [&] { unitarize(w, ill, with_svd(Svd::never)); });
  check_error<InvalidArgument>("negative", [&] { unitarize(w, ill, {1e-14, -1}); });
  check_error<InvalidArgument>("aliases", [&] { unitarize(w, w); });

  CHECK(unitarize(w, GeneralField<test::Backend>(w.lattice())).svd_count == 0);
  CHECK(link_trace(w) == 1);
}

TEST_CASE("HISQ links of the unit field are 9/8 and -1/24") {
  const auto links = hisq_links(cold_start(test::lattice(small)));
  CHECK(std::fabs(link_trace(links.fat) - 9.0 / 8) < 1e-14);
  CHECK(std::fabs(link_trace(links.naik) + 1.0 / 24) < 1e-15);
}
