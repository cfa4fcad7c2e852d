#include <random>

#include "support/quarks.hpp"

using namespace stapler;
using test::check_error;

TEMPLATE_LIST_TEST_CASE("vectors come back from a field in every order", "", test::Precisions) {
  const auto lattice = test::lattice({2, 6, 4, 10});
  const double bound = std::is_same_v<TestType, Half> ? 6e-6 : 0;
  std::mt19937 random(1);
  for (const Sites sites : {Sites::all, Sites::even, Sites::odd}) {
    std::vector<float> milc(lattice.volume() * (sites == Sites::all ? 12 : 6));
    for (float& real : milc) real = std::uniform_real_distribution<float>(-1, 1)(random);
    test::Vectors<TestType> field(lattice, 2, sites);
    CHECK(norm2(field) == std::vector<double>{0, 0});
    import_vectors(field, milc_order(milc));
    std::vector<double> back(milc.size());
    export_vectors(milc_order(back), field);
    CHECK(test::largest_difference(back, milc) <= bound);

    const naive::VectorTable natural = naive::vectors_of(field, 1);
    std::vector<double> reordered;
    for (const int parity : {0, 1}) {
      for (std::size_t n = 0; n < natural.volume(); ++n) {
        const naive::Site x = naive::site_at(n, natural.extents);
        if ((x[0] + x[1] + x[2] + x[3]) % 2 == parity && detail::has_parity(sites, parity))
          reordered.insert(reordered.end(), &natural.reals[6 * n], &natural.reals[6 * n] + 6);
      }
    }
    CHECK(std::equal(reordered.rbegin(), reordered.rend(), back.rbegin()));
  }
}

TEST_CASE("half vectors keep their bound over 70 orders of magnitude, and their zeros") {
  const auto lattice = test::lattice({8, 8, 8, 8});
  std::mt19937 random(2);
  std::vector<float> reals(6 * lattice.volume());
  for (std::size_t site = 0; site < reals.size() / 6; ++site) {
    const double scale =
        site % 7 == 0 ? 0 : std::pow(10, std::uniform_real_distribution<>(-35, 35)(random));
    for (int i = 0; i < 6; ++i)
      reals[6 * site + i] =
          static_cast<float>(scale * std::uniform_real_distribution<>(-1, 1)(random));
    if (site % 7 == 1)
      reals[6 * site + site % 6] =
          std::ldexp(site % 2 == 0 ? 1.4989F : -1.4991F, static_cast<int>(site % 5) + 117);
  }
  reals[6] = NAN;
  test::Vectors<Half> field(lattice);
  import_vectors(field, natural_order(reals));
  std::vector<float> back(reals.size());
  export_vectors(natural_order(back), field);
  CHECK(std::isnan(back[6]));
  int wrong = 0;
  for (std::size_t i = 12; i < reals.size(); ++i) {
    float largest = 0;
    for (std::size_t j = i / 6 * 6; j < i / 6 * 6 + 6; ++j)
      largest = std::max(largest, std::fabs(reals[j]));
    wrong += static_cast<int>(!(std::fabs(back[i] - reals[i]) <= 6e-6F * largest));
  }
  CHECK(wrong == 0);
}

TEST_CASE("a user's stencil runs on vector fields") {
  const auto gauge = warm_start(test::lattice({4, 2, 6, 2}), {1});
  const auto in = test::noise(gauge.lattice(), 2);
  auto out = shaped_like<double>(in);
  for_each_site<test::Laplacian>(writes(out), reads(gauge), reads(in));
  CHECK(test::source_error(
            out, 1, test::naive_laplacian(naive::table_of(gauge), naive::vectors_of(in, 1))) <
        1e-15);
  check_error<InvalidArgument>(
      "aliases", [&] { for_each_site<test::Laplacian>(writes(out), reads(gauge), reads(out)); });
}

TEST_CASE("vector fields refuse bad arguments") {
  const auto lattice = test::lattice({2, 2, 2, 4});
  check_error<InvalidArgument>("need even extents, not 2x3x2x4",
                               [] { test::Vectors<>(test::lattice({2, 3, 2, 4})); });
  check_error<InvalidArgument>("not -1", [&] { test::Vectors<>(lattice, -1); });
  test::Vectors<> field(lattice, 2);
  std::vector<double> one(6 * lattice.volume());
  check_error<InvalidArgument>("2 source(s) on 32 sites need 384",
                               [&] { import_vectors(field, milc_order(one)); });
  check_error<InvalidArgument>("from number 2",
                               [&] { export_vectors(milc_order(one), field, Batch{2, 1}); });
  const auto taken = std::move(field);
  check_error<InvalidArgument>("moved from",
                               [&] { norm2(field); });  // NOLINT(bugprone-use-after-move)
}
