#include <random>

#include "support/fixture.hpp"

using namespace stapler;
using test::check_error;
using test::error_of;
using test::transformed;

namespace {

PathCoefficients from_naive(const naive::Coefficients& c) {
  return {c[0], c[1], c[2], c[3], c[4], c[5]};
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("asqtad and HISQ links equal the naive sum over paths", "",
                        test::Policies) {
  const auto u =
      test::warm_table(GENERATE(Extents{2, 4, 6, 10}, Extents{5, 3, 7, 1}, Extents{18, 2, 3, 4}));
  const auto gauge = test::field_of<TestType>(u);
  const double bound = naive::tolerance<typename TestType::Real>;

  const auto asqtad = asqtad_links(gauge, Tadpole{0.86});
  CHECK(error_of(asqtad.fat, naive::fat(u, naive::asqtad(0.86))) < bound);
  CHECK(error_of(asqtad.naik, naive::naik(u, naive::asqtad(0.86))) < bound);

  const naive::Table w(u.extents, naive::unitarized(naive::fat(u, naive::fat7())));
  for (const auto& links : hisq_link_sets(gauge, {{-0.16875}, {0.0}})) {
    CHECK(error_of(links.fat, naive::fat(w, naive::hisq_second_level(links.epsilon.value))) <
          bound);
    CHECK(error_of(links.naik, naive::naik(w, naive::hisq_second_level(links.epsilon.value))) <
          bound);
  }
}

TEMPLATE_LIST_TEST_CASE("HISQ links are gauge covariant", "", test::Policies) {
  const Extents extents{4, 3, 6, 5};
  const auto u = test::warm_table(extents);
  const auto g = naive::table_of(hot_start(test::lattice(extents), {2}));
  const auto before = hisq_links(test::field_of<TestType>(u));
  const auto after = hisq_links(test::field_of<TestType>(transformed(u, g)));
  CHECK(error_of(after.fat, transformed(naive::table_of(before.fat), g)) <
        naive::tolerance<typename TestType::Real>);
  CHECK(error_of(after.naik, transformed(naive::table_of(before.naik), g, 3)) <
        naive::tolerance<typename TestType::Real>);
}

TEMPLATE_LIST_TEST_CASE("links equal MILC's", "[reference]", test::Policies) {
  const auto data = test::reference_data();
  if (!data) return;
  auto gauge = read_gauge<TestType>(test::context(), *data / "gauge/lat.sample.l4448");
  gauge.set_phases(Phases::staggered);
  const auto check = [&](const auto& field, const std::string& name) {
    const std::string bytes = test::load(*data / "links" / ("l4448." + name + ".f64"));
    std::vector<double> milc(bytes.size() / 8);
    std::memcpy(milc.data(), bytes.data(), bytes.size());
    std::vector<double> ours(milc.size());
    export_links(natural_order(ours), field);
    INFO(name);
    CHECK(test::largest_difference(ours, milc) < naive::tolerance<typename TestType::Real>);
  };
  const auto asqtad = asqtad_links(gauge, Tadpole{0.86});
  check(asqtad.fat, "asqtad.fat0");
  check(asqtad.naik, "asqtad.long0");
  const auto hisq = hisq_link_sets(gauge, {{0.0}, {-0.2}});
  for (const int i : {0, 1}) {
    check(hisq[i].fat, "hisq.fat" + std::to_string(i));
    check(hisq[i].naik, "hisq.long" + std::to_string(i));
  }
  check(hisq_links(gauge, NaikEpsilon{-0.2}).fat, "hisq.fat1");
}

TEST_CASE("any of the six coefficients may be zero") {
  const auto u = naive::table_of(hot_start(test::lattice({3, 2, 5, 4}), {3}));
  const auto gauge = test::field_of(u);
  std::mt19937 random(3);
  for (int present = 0; present < 64; ++present) {
    naive::Coefficients c{};
    for (int i = 0; i < 6; ++i)
      c[i] = (present >> i & 1) * std::uniform_real_distribution(-1.0, 1.0)(random);
    INFO("coefficients present: " << present);
    CHECK(error_of(fat_links(gauge, from_naive(c)), naive::fat(u, c), 12) < 1e-13);
    CHECK(error_of(long_links(gauge, from_naive(c)), naive::naik(u, c)) < 1e-13);
  }
}

TEST_CASE("every window gives the same bits") {
  const auto lattice = test::lattice({3, 2, 13, 16});
  const auto c = PathCoefficients::asqtad();
  std::uint64_t seed = 0;
  for (const int axis : {2, 3}) {
    for (const int width : {2, 3, 4, 6, 9, 12, 15, 40}) {
      const auto gauge = hot_start(lattice, {++seed});  // so that stale work space cannot pass
      GeneralField<test::Backend> fat(lattice);
      GeneralField<test::Backend> naik(lattice);
      detail::improve(fat, &naik, gauge, c, {{axis, width}});
      INFO("axis " << axis << ", width " << width);
      CHECK(test::same_bits(fat, fat_links(gauge, c)));
    }
  }
}

TEST_CASE("HISQ is right, within 4 KB a site") {
  const Extents extents = GENERATE(Extents{4, 4, 4, 8}, Extents{8, 8, 8, 8},
                                   Extents{18, 14, 34, 12}, Extents{26, 22, 6, 30});
  const Context<test::Backend> context;
  const auto gauge = warm_start(Lattice(context, extents), {4});
  const auto links = hisq_links(gauge);
  CHECK(context.memory().peak() < 4000 * static_cast<std::size_t>(gauge.lattice().volume()));
  const auto u = naive::table_of(gauge);
  const auto w = naive::unitarized(naive::fat(std::cref(u), naive::fat7()));
  CHECK(error_of(links.fat, naive::fat(w, naive::hisq_second_level(0)), 6) < 1e-13);
}

static void check_phased_arrays(const Extents& extents) {
  const auto lattice = test::lattice(extents);
  const auto phased = test::with_milc_signs(test::warm_table(extents));
  const naive::Coefficients milc{0.625, -0.05, -0.08, 0.03, -0.006, -0.11};
  const auto expected_fat = naive::fat(std::cref(phased), milc);
  const auto expected_long = naive::naik(std::cref(phased), milc);

  const auto pageable = test::milc_array(phased);
  PinnedVector<test::Backend, double> pinned(3 * pageable.size());
  std::copy(pageable.begin(), pageable.end(), pinned.begin());
  std::vector<double> out(2 * pageable.size());
  for (const bool pin : {true, false}) {
    double* results = pin ? pinned.data() + pageable.size() : out.data();
    const ImprovedArrays arrays{milc_order(results), milc_order(results + pageable.size())};
    const auto in = milc_order(pin ? std::as_const(pinned).data() : pageable.data())
                        .with_phases(Phases::staggered);
    improved_links(lattice, arrays, in, PathCoefficients::from_milc(milc));
    CHECK(error_of(import_links(lattice, arrays.fat), expected_fat, 500) < 1e-13);
    CHECK(error_of(import_links(lattice, arrays.naik), expected_long) < 1e-13);

    hisq_links(lattice, arrays, in, NaikEpsilon{-0.1});
    const auto resident = hisq_links(import_gauge(lattice, in), NaikEpsilon{-0.1});
    CHECK(test::same_bits(import_links(lattice, arrays.fat.with_phases(Phases::staggered)),
                          resident.fat));
    CHECK(test::same_bits(
        import_links(lattice, arrays.naik.with_phases(Phases::staggered, Hops::three)),
        resident.naik));
  }
}

TEST_CASE("MILC's coefficients and phased arrays give the links that MILC's formula does") {
  check_phased_arrays(GENERATE(Extents{4, 2, 6, 10}, Extents{2, 6, 4, 2}));
}

#ifdef __CUDACC__
TEST_CASE("arrays are smeared while they are on the bus", "[large]") {
  check_phased_arrays({66, 32, 32, 10});
}
#endif

TEST_CASE("alternating fields, sizes and epsilons leaves nothing stale") {
  const auto compute = [](const Context<test::Backend>& context, int i) {
    const Lattice lattice(context, i % 2 == 0 ? Extents{4, 4, 4, 4} : Extents{2, 6, 4, 3});
    return hisq_links(warm_start(lattice, {i % 3 + 1U}), NaikEpsilon{i < 3 ? 0 : -0.2}).fat;
  };
  for (int i = 0; i < 6; ++i)
    CHECK(test::same_bits(compute(test::context(), i), compute(Context<test::Backend>(), i)));
}

TEST_CASE("smearing refuses bad arguments before it writes") {
  const auto lattice = test::lattice({2, 2, 2, 4});
  const auto gauge = cold_start(lattice);
  const auto c = PathCoefficients::asqtad();
  GeneralField<test::Backend> out(lattice);
  GeneralField<test::Backend> other(test::lattice({2, 2, 4, 2}));
  GeneralField<test::Backend> elsewhere(Lattice(Context<test::Backend>(), lattice.extents()));
  check_error<InvalidArgument>("different lattices, 2x2x4x2 and 2x2x2x4",
                               [&] { fat_links(other, gauge, c); });
  check_error<InvalidArgument>("different contexts", [&] { long_links(elsewhere, gauge, c); });
  check_error<InvalidArgument>("aliases", [&] { fat_links(out, out, c); });
  check_error<InvalidArgument>("aliases", [&] { improved_links(out, out, gauge, c); });
  check_error<InvalidArgument>("coefficient is nan", [&] { fat_links(out, gauge, {1, 0, NAN}); });
  check_error<InvalidArgument>("u0", [&] { asqtad_links(gauge, Tadpole{0}); });
  check_error<InvalidArgument>("long links", [&] { fat_links(out, long_links(gauge, c), c); });
  CHECK(link_trace(out) == 1);
  const auto taken = std::move(other);
  check_error<InvalidArgument>("moved from",
                               [&] { link_trace(other); });  // NOLINT(bugprone-use-after-move)

  std::vector<double> a(72 * lattice.volume());
  std::vector<double> b = a;
  std::vector<double> zeros = a;
  check_error<InvalidArgument>("aliases", [&] {
    improved_links(lattice, ImprovedArrays{milc_order(a), milc_order(b)}, milc_order(a), c);
  });
  check_error<InvalidArgument>("aliases", [&] {
    hisq_links(lattice, ImprovedArrays{milc_order(a), milc_order(a)}, milc_order(b));
  });
  check_error<InvalidLinks>("not SU(3)", [&] {
    hisq_links(lattice, ImprovedArrays{milc_order(a), milc_order(b)}, milc_order(zeros));
  });
  check_error<InvalidArgument>("with_phases", [&] {
    improved_links<double, U3>(lattice, ImprovedArrays{milc_order(a), milc_order(b)},
                               milc_order(zeros), c);
  });
  check_error<InvalidArgument>("these span 1", [&] {
    export_links(milc_order(a).with_phases(Phases::staggered, Hops::three), gauge);
  });
  CHECK(a == zeros);
}
