#include <set>

#include "stapler/field/shared_exponent.hpp"
#include "support/fixture.hpp"

using namespace stapler;

namespace {

Matrix<double> diagonal(double a, double b, double c) {
  Matrix<double> m{};
  m(0, 0).re = a;
  m(1, 1).re = b;
  m(2, 2).re = c;
  return m;
}

}  // namespace

TEST_CASE("Philox gives Random123's known answers") {
  using Words = Array<std::uint32_t, 4>;
  CHECK(philox({}, 0) == Words{{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}});
  CHECK(philox({{~0U, ~0U, ~0U, ~0U}}, ~0ULL) ==
        Words{{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}});
  CHECK(philox({{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}}, 0x299f31d0a4093822) ==
        Words{{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}});
}

TEST_CASE("random streams differ by seed, step and place, however far apart") {
  std::set<double> firsts;
  const std::array<std::uint64_t, 5> numbers{5, 5 + (1ULL << 31), 5 + (1ULL << 32),
                                             5 + (4ULL << 31), 5 + (4ULL << 32)};
  for (const auto seed : numbers) {
    for (const auto place : numbers) {
      for (const std::uint32_t step : {0U, 1U})
        firsts.insert(RandomStream({seed}, place, step).uniform4()[0]);
    }
  }
  CHECK(firsts.size() == 50);
}

TEST_CASE("the SU(2) heatbath draws a0 with mean I2/I1") {
  const double alpha = GENERATE(0.0, 0.3, 1.9, 2.1, 8.0, 40.0);
  constexpr int draws = 200000;
  RandomStream random({3}, 0, 0);
  double sum = 0;
  for (int i = 0; i < draws; ++i) sum += 1 - detail::draw_distance(random, alpha);
  const double exact = alpha == 0 ? 0 : std::cyl_bessel_i(2, alpha) / std::cyl_bessel_i(1, alpha);
  const double spread = std::min(0.5, 1.3 / std::max(alpha, 1.0));
  CHECK(std::fabs(sum / draws - exact) < 4 * spread / std::sqrt(draws));
}

TEST_CASE("the cosine of a third of an angle is right to the last bits") {
  for (int i = 0; i <= 10000; ++i) {
    const double x = i / 10000.0;
    REQUIRE(std::fabs(third_angle_cosine(x) -
                      std::cos(std::acos(static_cast<long double>(x)) / 3)) < 3e-16);
  }
}

TEST_CASE("the SVD finds the unitary factor of A D B, whatever the singular values") {
  const auto values =
      GENERATE(diagonal(1, 1, 1), diagonal(2, 1, 0.5), diagonal(1, 1 + 1e-9, 1 - 1e-9),
               diagonal(1e-3, 1, 1e-3), diagonal(1e150, 2e150, 3e150),
               diagonal(3e-150, 2e-150, 1e-150), diagonal(1, 0.5, 0));
  RandomStream random({4}, 0, 0);
  for (int i = 0; i < 200; ++i) {
    const auto a = random.su3();
    const auto b = random.su3();
    const auto w = polar_by_svd(a * values * b);
    REQUIRE(unitarity_error(w) < 1e-14);
    REQUIRE(max_abs(w - a * b) < 1e-12);
  }
}

TEST_CASE("the SVD has no answer below rank 2") {
  for (const auto& v :
       {diagonal(0, 0, 0), diagonal(1, 0, 0), diagonal(NAN, 1, 1), diagonal(INFINITY, 1, 1)}) {
    CHECK(std::isnan(unitarity_error(polar_by_svd(v))));
    CHECK(std::isnan(unitarity_error(polar_by_svd(RandomStream({5}, 0, 0).su3() * v))));
  }
}

TEST_CASE("two rows hold the identity, the centre and signed permutations") {
  Matrix<double> cycle{};
  cycle(0, 1).re = cycle(1, 2).re = cycle(2, 0).re = 1;
  Matrix<double> swap{};
  swap(0, 2).re = swap(2, 0).re = 1;
  swap(1, 1).re = -1;
  for (const auto& m : {diagonal(1, 1, 1), unit_phase(1.0 / 3) * diagonal(1, 1, 1),
                        diagonal(-1, 1, -1), cycle, swap}) {
    CHECK(max_abs(Recon12::unpack(Recon12::pack(m)) - m) < 1e-15);
  }
}

TEMPLATE_TEST_CASE("a shared exponent keeps its error bound", "", float, double) {
  using Codec = detail::SharedExponent;
  const double bound = sizeof(TestType) == 8 ? 7.2e-15 : 2.4e-7;
  const auto check = [&](const Matrix<TestType>& m) {
    const auto before = Recon18::pack(m);
    const auto after = Recon18::pack(Codec::unpack(Codec::pack(m)));
    double largest = 0;
    for (const double real : before) largest = std::max(largest, std::fabs(real));
    for (int i = 0; i < 18; ++i) REQUIRE(std::fabs(after[i] - before[i]) <= bound * largest);
  };
  RandomStream random({6}, 0, 0);
  for (int i = 0; i < 600; ++i)
    check(precision_cast<TestType>(std::pow(10.0, i % 61 - 30) * random.su3()));
  check({});
  // The numbers just below a power of two are the ones that can round up out of range.
  TestType edge = 2;
  for (int i = 0; i < 40; ++i, edge = std::nextafter(edge, TestType{0})) {
    check(precision_cast<TestType>(diagonal(edge, -edge, 1)));
  }
  for (const double bad :
       {double{NAN}, double{INFINITY}, double{std::numeric_limits<TestType>::max()}}) {
    CHECK(std::isnan(
        max_abs(Codec::unpack(Codec::pack(precision_cast<TestType>(diagonal(1, bad, 1)))))));
  }
}
