#include "support/quarks.hpp"

using namespace stapler;
using test::check_error;

namespace {

/// The largest error of D over the sources.
template <class P>
double dslash_error(const test::Operator& op, const test::Vectors<>& in,
                    const std::function<naive::VectorTable(const naive::VectorTable&)>& expected) {
  auto out = shaped_like<P>(in);
  op.dslash(out, convert<P>(in));
  double worst = 0;
  for (int i = 0; i < in.count(); ++i) {
    const double error = test::source_error(out, i, expected(naive::vectors_of(in, i)));
    worst = std::isnan(error) || error > worst ? error : worst;
  }
  return worst;
}

template <class P>
double dslash_error(const test::Dirac& dirac, const test::Vectors<>& in) {
  return dslash_error<P>(dirac.op, in, [&](const auto& v) { return dirac.dslash(v); });
}

template <class P>
double one_hop_error(const test::Operator& op, const naive::Table& links) {
  return dslash_error<P>(op, test::noise(op.lattice(), 2), [&](const auto& v) {
    return naive::VectorTable(v.extents,
                              naive::dslash(std::cref(links), {}, v.extents, std::cref(v)));
  });
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("D, M, M† and M†M equal the naive ones", "", test::Precisions) {
  const auto lattice = test::lattice(GENERATE(Extents{2, 4, 6, 10}, Extents{18, 6, 4, 2}));
  const test::Dirac dirac = test::Dirac::hisq(lattice, 0.3, -0.16875);
  const double bound = naive::tolerance<TestType>;
  for (const int count : {0, 1, 2, 3, 5, 7, 12})
    CHECK(dslash_error<TestType>(dirac, test::noise(lattice, count)) < bound);

  const auto in = convert<TestType>(test::noise(lattice, 2));
  auto out = shaped_like<TestType>(in);
  dirac.op.apply(out, in);
  CHECK(test::source_error(out, 1, dirac.apply(naive::vectors_of(in, 1))) < bound);
  dirac.op.apply_adjoint(out, in);
  CHECK(test::source_error(out, 1, dirac.apply(naive::vectors_of(in, 1), -1)) < bound);
  for (const Sites sites : {Sites::even, Sites::odd, Sites::all}) {
    const auto part = convert<TestType>(in, sites);
    auto product = shaped_like<TestType>(part);
    dirac.op.normal()(product, part);
    CHECK(test::source_error(product, 1, dirac.normal(naive::vectors_of(part, 1))) < bound);
  }
}

TEMPLATE_LIST_TEST_CASE("D is right on a lattice that fills a GPU", "", test::Precisions) {
  const auto lattice = test::lattice({18, 10, 12, 12});
  const test::Dirac dirac = test::Dirac::hisq(lattice, 0.1);
  for (const int count : {1, 2, 4})
    CHECK(dslash_error<TestType>(dirac, test::noise(lattice, count)) < naive::tolerance<TestType>);
}

TEMPLATE_LIST_TEST_CASE("D is anti-Hermitian and gauge covariant", "", test::Precisions) {
  const auto lattice = test::lattice({4, 2, 6, 8});
  const DiracOptions options{Boundary::antiperiodic().twisted({0.3, 0, -1.1, 0.2}),
                             GENERATE(Compression::automatic, Compression::none)};
  const auto u = test::warm_table(lattice.extents());
  const auto g = naive::table_of(hot_start(lattice, {2}));
  const auto rotated = [&](const naive::VectorTable& v) {
    return naive::VectorTable(v.extents, [&](naive::Site x) { return g(x, 0) * v(x); });
  };
  for (const int action : {0, 1, 2}) {
    const auto op_on = [&](const naive::Table& links) {
      const auto gauge = test::field_of(links);
      if (action == 0) return test::Operator(gauge, {0.1}, options);
      return action == 1 ? test::Operator(asqtad_links(gauge, {0.86}), {0.1}, options)
                         : test::Operator(hisq_links(gauge), {0.1}, options);
    };
    const auto a = convert<TestType>(test::noise(lattice, 1));
    const auto b = convert<TestType>(test::noise(lattice, 1, Sites::all, 2));
    auto da = shaped_like<TestType>(a);
    auto db = shaped_like<TestType>(a);
    op_on(u).dslash(da, a);
    op_on(u).dslash(db, b);
    CHECK(std::sqrt(norm2(inner(a, db)[0] + inner(da, b)[0])) <
          0.01 * naive::tolerance<TestType> * norm(a)[0] * norm(db)[0]);

    op_on(test::transformed(u, g))
        .dslash(db, convert<TestType>(test::field_of(lattice, {rotated(naive::vectors_of(a))})));
    CHECK(test::source_error(db, 0, rotated(naive::vectors_of(da))) < naive::tolerance<TestType>);
  }
}

TEMPLATE_LIST_TEST_CASE("links are compressed only where that is safe", "", test::Precisions) {
  using Formats = detail::LinkFormats<TestType>;
  constexpr int whole = 32 * Formats::General::size;
  const double bound = naive::tolerance<TestType>;
  const auto lattice = test::lattice({4, 6, 2, 4});
  test::Dirac dirac = test::Dirac::hisq(lattice, 0.1);
  CHECK(dirac.op.link_bytes<TestType>() == whole + 32 * Formats::Dense::size);

  // Identity, centre elements and signed permutations, with any phase.
  const naive::Table special(dirac.fat.extents, [&](naive::Site x, int mu) {
    const auto n = static_cast<int>(4 * naive::index_of(x, dirac.fat.extents)) + mu;
    naive::Matrix m{};
    for (int i = 0; i < 3; ++i)
      m[i][(n % 3 + (n / 3 % 2 == 0 ? i : 3 - i)) % 3] =
          std::polar(1.0, M_PI * ((n / 6 >> i & 1) + (n / 48 % 12) / 6.0));
    return m;
  });
  const test::Operator thin(test::field_of<double, General>(special), {0.1});
  CHECK(thin.link_bytes<TestType>() == 32 * Formats::Unitary::size);
  CHECK(one_hop_error<TestType>(thin, special) < bound);

  const naive::Table large(dirac.fat.extents,
                           [&](naive::Site x, int mu) { return 40.0 * dirac.fat(x, mu); });
  const test::Operator fat_only(test::field_of<double, General>(large), {0.1});
  CHECK(fat_only.link_bytes<TestType>() == whole);
  CHECK(one_hop_error<TestType>(fat_only, large) < bound);

  const auto with_long = [&](const naive::Links& naik) {
    dirac.naik = naive::Table(dirac.fat.extents, naik);
    dirac.op = {test::field_of<double, General>(dirac.fat),
                test::field_of<double, General>(dirac.naik),
                {0.1}};
    CHECK(dslash_error<TestType>(dirac, test::noise(lattice, 3)) < bound);
    return dirac.op.link_bytes<TestType>() - whole;
  };
  CHECK(with_long([&](naive::Site x, int mu) { return -0.04 * special(x, mu); }) ==
        32 * Formats::Dense::size);
  CHECK(with_long([&](naive::Site x, int mu) { return 2.0 * special(x, mu); }) ==
        32 * Formats::Unitary::size);
  CHECK(with_long([&](naive::Site x, int mu) {
          return (x == naive::Site{3, 5, 1, 3} && mu == 3 ? 0.05 : 0.04) * special(x, mu);
        }) == whole);
  CHECK(with_long([](naive::Site /*x*/, int /*mu*/) { return naive::Matrix{}; }) == 0);
}

TEST_CASE("an application's links, with MILC's phases and in single precision, give the same D") {
  const auto lattice = test::lattice({4, 4, 6, 8});
  test::Dirac dirac = test::Dirac::hisq(lattice, 0.1);
  const auto fat_array = test::milc_array<float>(test::with_milc_signs(dirac.fat));
  const auto long_array = test::milc_array<float>(test::with_milc_signs(dirac.naik, 3));
  const auto fat = import_links(lattice, milc_order(fat_array).with_phases(Phases::staggered));
  const auto naik =
      import_links(lattice, milc_order(long_array).with_phases(Phases::staggered, Hops::three));
  dirac.op = {fat, naik, {0.1}};
  CHECK(dslash_error<double>(dirac, test::noise(lattice, 1)) < 1e-7);
  dirac.fat = naive::table_of(fat);
  dirac.naik = naive::table_of(naik);
  CHECK(dslash_error<double>(dirac, test::noise(lattice, 1)) < 1e-13);

  check_error<InvalidLinks>("with_phases", [&] {
    test::Operator(import_links(lattice, milc_order(fat_array)),
                   import_links(lattice, milc_order(long_array)), {0.1});
  });
  check_error<InvalidLinks>("that they have none", [&] {
    test::Operator(
        import_links(lattice, natural_order(dirac.fat.reals).with_phases(Phases::staggered)),
        {0.1});
  });
  check_error<InvalidArgument>("Hops::three", [&] {
    test::Operator(
        fat, import_links(lattice, milc_order(long_array).with_phases(Phases::staggered)), {0.1});
  });
  check_error<InvalidArgument>("in place of the fat", [&] { test::Operator(naik, fat, {0.1}); });
}

#ifdef __CUDACC__
TEST_CASE("D is right to the last source of a field past 2^31 reals", "[large]") {
  const Lattice lattice(Context<test::Backend>(), {32, 32, 32, 32});
  const test::Dirac dirac = test::Dirac::hisq(lattice, 0.1);
  const auto in = convert<float>(test::noise(lattice, 700, Sites::odd));
  test::Vectors<float> out(lattice, 700, Sites::even);
  dirac.op.dslash(out, in);

  std::vector<double> reals(3 * lattice.volume());
  export_vectors(milc_order(reals), out, Batch{699, 1});
  test::Vectors<> last(lattice, 1, Sites::even);
  import_vectors(last, milc_order(reals));
  const auto source = random_sources(lattice, 1, Noise::gaussian, {1}, Sites::odd, 699);
  CHECK(test::source_error(last, 0, dirac.dslash(naive::vectors_of(source))) <
        naive::tolerance<float>);
}
#endif

TEST_CASE("operators refuse bad arguments") {
  const auto lattice = test::lattice({2, 2, 2, 4});
  const test::Operator op(cold_start(lattice), {0.1});
  test::Vectors<> even(lattice, 1, Sites::even);
  test::Vectors<> all(lattice);
  check_error<InvalidArgument>("needed on odd sites",
                               [&] { op.dslash(even, convert<double>(even)); });
  check_error<InvalidArgument>("aliases", [&] { op.apply(all, all); });
  check_error<InvalidArgument>(
      "different lattices", [&] { op.apply(all, test::Vectors<>(test::lattice({2, 2, 4, 2}))); });
  check_error<InvalidArgument>("mass is nan", [&] { op.with_mass({NAN}); });
  check_error<InvalidArgument>("modulus 1",
                               [&] { test::Operator(cold_start(lattice), {0.1}, {Boundary{}}); });
  check_error<InvalidArgument>(
      "even extents", [] { test::Operator(cold_start(test::lattice({2, 2, 3, 4})), {0.1}); });
  naive::Table broken = naive::table_of(cold_start(lattice));
  broken.reals[100] = NAN;
  check_error<InvalidLinks>(
      "not all finite", [&] { test::Operator(test::field_of<double, General>(broken), {0.1}); });
}
