#include <random>

#include "support/wilson.hpp"

using namespace stapler;
using test::check_error;

namespace {

template <class T>
std::vector<T> uniform_reals(std::size_t count) {
  std::mt19937 random(1);
  std::vector<T> reals(count);
  for (T& real : reals) real = std::uniform_real_distribution<T>(-1, 1)(random);
  return reals;
}

/// What a round trip may change in numbers of type T that are below 1.
template <class P, class T>
constexpr double round_trip_error = std::is_same_v<P, Half>                  ? 1.6e-5
                                    : sizeof(detail::RealOf<P>) >= sizeof(T) ? 0
                                                                             : 3e-8;

/// A user's kernel, which sees where each number of an array has gone.
template <class Pairs>
struct Weigh {
  Pairs pairs;

  STAPLER_HD double operator()(Site x) const {
    return x[0] == 1 && x[1] == 0 && x[2] == 0 && x[3] == 0 ? pairs(x, 1)[1][2].im : 0;
  }
};

}  // namespace

TEMPLATE_LIST_TEST_CASE("half-Wilson vectors come back from every policy", "", test::SpinPolicies) {
  const auto lattice = test::lattice({2, 6, 4, 10});
  const auto round_trip = [&](auto real, Sites sites) {
    using T = decltype(real);
    const auto milc = uniform_reals<T>(lattice.volume() * (sites == Sites::all ? 24 : 12));
    HalfWilsonField<test::Backend, TestType> field(lattice, 2, sites);
    std::vector<T> back(milc.size(), 1);
    export_vectors(milc_order(back), field);
    CHECK(back == std::vector<T>(milc.size()));
    import_vectors(field, milc_order(milc));
    export_vectors(milc_order(back), field);
    CHECK(test::largest_difference(back, milc) <= round_trip_error<TestType, T>);

    // The last number of the first odd site of the second source.
    const std::size_t place =
        milc.size() / 2 + (sites == Sites::all ? 6 * lattice.volume() : 0) + 11;
    CHECK(std::fabs(sum_over_sites<Weigh>(reads(field)) -
                    (sites == Sites::even ? 0 : milc[place])) <= round_trip_error<TestType, T>);

    // Through natural order, by an array that kernels can reach.
    const auto natural = lattice.context().allocate<T>(milc.size());
    export_vectors(natural_order(natural.data()), field);
    field.set_zero();
    import_vectors(field, natural_order(natural.data()));
    std::vector<T> again(milc.size());
    export_vectors(milc_order(again), field);
    CHECK(test::largest_difference(again, back) <= (std::is_same_v<TestType, Half> ? 2e-7 : 0));
  };
  for (const Sites sites : {Sites::all, Sites::even, Sites::odd}) {
    round_trip(double{}, sites);
    round_trip(float{}, sites);
  }
}

TEMPLATE_LIST_TEST_CASE("spinors come back in both bases", "", test::SpinPolicies) {
  using T = detail::RealOf<TestType>;
  const auto lattice = test::lattice({6, 2, 4, 2});
  const auto reals = uniform_reals<T>(24 * lattice.volume());
  std::vector<T> back(reals.size());
  test::Spinors<TestType> field(lattice);
  for (const GammaBasis basis : {GammaBasis::degrand_rossi, GammaBasis::ukqcd}) {
    import_vectors(field, milc_order(reals), basis);
    export_vectors(milc_order(back), field, basis);
    CHECK(test::largest_difference(back, reals) <=
          (basis == GammaBasis::ukqcd
               ? 2 * round_trip_error<TestType, T> + 3 * std::numeric_limits<T>::epsilon()
               : round_trip_error<TestType, T>));
  }
}

TEMPLATE_LIST_TEST_CASE("projection and reconstruction give 1 ± γ in both bases", "",
                        test::SpinPolicies) {
  const auto lattice = test::lattice({2, 4, 2, 6});
  const auto psi = test::spinor_noise(lattice, 2);
  HalfWilsonField<test::Backend, TestType> pair(lattice, 2);
  auto whole = shaped_like<double>(psi);
  const auto in_ukqcd = [](const test::Spinors<>& field) {
    naive::SpinorTable table(naive::extents_of(field.lattice().extents()));
    export_vectors(natural_order(table.reals), field, GammaBasis::ukqcd, Batch{1, 1});
    return table;
  };
  for (int n = 0; n < 8; ++n) {
    const Projector projector{n / 2, n % 2 == 0 ? 1 : -1};
    spin_project(pair, psi, projector);
    spin_reconstruct(whole, pair, projector);
    const auto error = [&](const naive::SpinorTable& found, const naive::SpinorTable& v,
                           naive::Basis basis) {
      const naive::Spinors turned = [&](naive::Site x) {
        return naive::gamma(projector.mu, basis) * v(x);
      };
      return naive::relative_error(found, naive::combine(1, v, projector.sign, turned));
    };
    CHECK(error(naive::vectors_of(whole, 1), naive::vectors_of(psi, 1),
                naive::Basis::degrand_rossi) < naive::tolerance<TestType>);
    CHECK(error(in_ukqcd(whole), in_ukqcd(psi), naive::Basis::ukqcd) < naive::tolerance<TestType>);
  }
  check_error<InvalidArgument>("not 4 and 1", [&] { spin_project(pair, psi, {4, 1}); });
  check_error<InvalidArgument>("not 0 and 0", [&] { spin_reconstruct(whole, pair, {0, 0}); });
}

TEST_CASE("the gamma matrices of kernels are the dense ones") {
  const auto psi = naive::vectors_of(test::spinor_noise(test::lattice({2, 2, 2, 2}), 1))({});
  const auto ours = detail::bit_cast<Spinor<double>>(psi);
  const auto same = [](const Spinor<double>& a, const naive::Spinor& b) {
    return norm2(a - detail::bit_cast<Spinor<double>>(b)) == 0;
  };
  for (int mu = 0; mu < 4; ++mu) CHECK(same(times_gamma(mu, ours), naive::gamma(mu) * psi));
  CHECK(same(times_gamma5(ours),
             naive::gamma(0) * (naive::gamma(1) * (naive::gamma(2) * (naive::gamma(3) * psi)))));
}

TEST_CASE("16-bit spinors keep their bound over 70 orders of magnitude, and their zeros") {
  const auto lattice = test::lattice({4, 4, 4, 8});
  auto reals = uniform_reals<float>(12 * lattice.volume());
  for (std::size_t i = 0; i < reals.size(); ++i)
    reals[i] *= i / 12 % 7 == 0 ? 0 : std::pow(10.0F, static_cast<float>(i / 12 % 71) - 35);
  reals[17] = NAN;
  reals[29] = INFINITY;
  HalfWilsonField<test::Backend, Half> field(lattice);
  import_vectors(field, natural_order(reals));
  std::vector<float> back(reals.size());
  export_vectors(natural_order(back), field);
  CHECK((std::isnan(back[17]) && std::isnan(back[29])));
  int wrong = 0;
  for (std::size_t i = 36; i < reals.size(); ++i) {
    float largest = 0;
    for (std::size_t j = i / 12 * 12; j < i / 12 * 12 + 12; ++j)
      largest = std::max(largest, std::fabs(reals[j]));
    wrong += static_cast<int>(!(std::fabs(back[i] - reals[i]) <= 1.6e-5F * largest));
  }
  CHECK(wrong == 0);
}
