#include "support/wilson.hpp"

using namespace stapler;
using test::check_error;

namespace {

/// The error of the last source of call(out, in), against expected(that source).
template <class P, class Call, class Expected>
double wilson_error(const test::Spinors<>& exact, Call call, Expected expected) {
  auto out = shaped_like<P>(exact);
  call(out, convert<P>(exact));
  const naive::SpinorTable v = naive::vectors_of(exact, exact.count() - 1);
  return test::spinor_error(out, exact.count() - 1, expected(naive::Spinors(std::cref(v))));
}

template <class P>
double wilson_dslash_error(const test::Wilson& dirac, int sources) {
  return wilson_error<P>(
      test::spinor_noise(dirac.op.lattice(), sources),
      [&](auto& out, const auto& in) { dirac.op.dslash(out, in); },
      [&](const auto& v) { return dirac.naive.dslash(v); });
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("every Wilson and clover operation equals the dense one", "",
                        test::SpinPolicies) {
  const Extents extents = GENERATE(Extents{2, 4, 6, 10}, Extents{18, 2, 2, 4});
  const double bound = naive::tolerance<TestType>;
  const auto gauge = warm_start(test::lattice(extents), {1});
  for (const double csw : {0.0, 1.7}) {
    const test::Wilson dirac(gauge, 0.13, csw);
    const auto& op = dirac.op;
    const auto& dense = dirac.naive;
    for (const int sources : {1, 2, 5}) {
      const auto psi = test::spinor_noise(gauge.lattice(), sources);
      const auto error = [&](auto call, auto expected) {
        return wilson_error<TestType>(psi, call, expected);
      };
      for (const Dagger dagger : {Dagger::no, Dagger::yes}) {
        const double sign = dagger == Dagger::yes ? 1 : -1;
        CHECK(error([&](auto& out, const auto& in) { op.dslash(out, 0.3, in, -2, in, dagger); },
                    [&](const auto& v) {
                      return naive::combine(0.3, v, -2, dense.dslash(v, sign));
                    }) < bound);
        CHECK(error([&](auto& out, const auto& in) { op(out, in, dagger); },
                    [&](const auto& v) { return dense.apply(v, sign); }) < bound);
      }
      CHECK(wilson_dslash_error<TestType>(dirac, sources) < bound);
      CHECK(error([&](auto& out, const auto& in) { op.clover(out, in); },
                  [&](const auto& v) { return dense.clover(v); }) < bound);
      CHECK(error(
                [&](auto& out, const auto& in) {
                  op.clover_inverse(out, in);
                  op.clover(out, out);
                },
                [](const auto& v) { return v; }) < bound);
    }
  }
}

TEMPLATE_LIST_TEST_CASE("the even-odd form is M's Schur complement, and has its adjoint", "",
                        test::SpinPolicies) {
  const double bound = naive::tolerance<TestType>;
  const auto lattice = test::lattice({4, 2, 6, 4});
  const test::Wilson dirac(warm_start(lattice, {2}), 0.14, GENERATE(0.0, 1.5));
  for (const Sites sites : {Sites::even, Sites::odd}) {
    const int sources = sites == Sites::even ? 1 : 4;
    const auto v = test::spinor_noise(lattice, sources, sites);
    auto product = shaped_like<TestType>(v);
    dirac.op.schur()(product, convert<TestType>(v));

    // With κ A⁻¹ D v on the other parity, M gives A K v here and zero there.
    auto whole = convert<double>(v, Sites::all);
    test::Spinors<> other(lattice, sources, detail::opposite(sites));
    dirac.op.dslash(other, 0, other, 0.14, v);
    dirac.op.clover_inverse(other, other);
    copy(whole, other);
    const naive::SpinorTable found = naive::vectors_of(product, sources - 1);
    const naive::SpinorTable extended = naive::vectors_of(whole, sources - 1);
    CHECK(naive::relative_error({found.extents, dirac.naive.clover(found)},
                                dirac.naive.apply(extended)) < bound);

    const auto w = test::spinor_noise(lattice, sources, sites, 2);
    auto adjoint = shaped_like<TestType>(w);
    dirac.op.schur()(adjoint, convert<TestType>(w), Dagger::yes);
    CHECK(std::sqrt(norm2(inner(w, convert<double>(product)).back() -
                          inner(convert<double>(adjoint), v).back())) <
          0.1 * bound * norm(v).back() * norm(w).back());
  }
}

TEMPLATE_LIST_TEST_CASE("M is γ5-hermitian and gauge covariant", "", test::SpinPolicies) {
  const Extents extents{4, 6, 2, 4};
  const auto lattice = test::lattice(extents);
  const std::uint64_t seed = GENERATE(1, 2);
  const naive::Table u = test::warm_table(extents, seed);
  const naive::Table g = naive::table_of(hot_start(lattice, {seed}));
  const naive::SpinorTable psi =
      naive::vectors_of(test::spinor_noise(lattice, 1, Sites::all, seed));
  const auto apply = [&](const naive::Table& links, const naive::SpinorTable& v, Dagger dagger) {
    test::Spinors<TestType> out(lattice);
    WilsonOperator(test::field_of(links), {0.12}, {1.2, {0.86}})(
        out, convert<TestType>(test::spinors_of(lattice, {v})), dagger);
    return naive::vectors_of(out);
  };
  const auto gamma5 = [](const naive::SpinorTable& v) {
    return naive::SpinorTable(v.extents, [&](naive::Site x) { return naive::gamma(4) * v(x); });
  };
  const auto rotated = [&](const naive::SpinorTable& v) {
    return naive::SpinorTable(v.extents, [&](naive::Site x) { return g(x, 0) * v(x); });
  };
  const naive::SpinorTable product = apply(u, psi, Dagger::no);
  CHECK(naive::relative_error(apply(u, gamma5(psi), Dagger::yes), gamma5(product)) <
        naive::tolerance<TestType>);
  CHECK(naive::relative_error(apply(test::transformed(u, g), rotated(psi), Dagger::no),
                              rotated(product)) < naive::tolerance<TestType>);
}

TEMPLATE_LIST_TEST_CASE("Wilson links take 8, 9 or 18 numbers, as is safe", "", test::Precisions) {
  using Formats = detail::LinkFormats<TestType, detail::Quarks::wilson>;
  const naive::Site extents{4, 6, 2, 4};
  const auto words = [](const naive::Table& links, const DiracOptions& options = {}) {
    const test::Wilson dirac(test::field_of<double, General>(links), 0.1, 0, options);
    for (const int sources : {1, 3})
      CHECK(wilson_dslash_error<TestType>(dirac, sources) < naive::tolerance<TestType>);
    return dirac.op.link_bytes<TestType>() / 32;
  };
  // The identity, centre elements and signed permutations.
  const naive::Table special(extents, [&](naive::Site x, int mu) {
    const auto n = static_cast<int>(4 * naive::index_of(x, extents)) + mu;
    naive::Matrix m{};
    for (int i = 0; i < 3; ++i)
      m[i][(n % 3 + (n / 3 % 2 == 0 ? i : 3 - i)) % 3] = (n / 6 >> i & 1) == 0 ? 1 : -1;
    return naive::determinant(m) * std::polar(1.0, 2 * M_PI * (n / 48 % 3) / 3) * m;
  });
  const naive::Table warm = test::warm_table({4, 6, 2, 4});
  const auto with_last = [&](std::complex<double> factor) {
    return naive::Table(extents, [&](naive::Site x, int mu) {
      return (x == naive::Site{3, 5, 1, 3} && mu == 3 ? factor : 1) * warm(x, mu);
    });
  };
  CHECK(words(special) == Formats::Dense::size);
  CHECK(words(warm, {Boundary::periodic().twisted({M_PI, 0, M_PI, 0})}) == Formats::Dense::size);
  CHECK(words(warm, {Boundary::antiperiodic().twisted({1, 2, 3, 4})}) == Formats::Unitary::size);
  CHECK(words(with_last(std::polar(1.0, 1e-3))) == Formats::Unitary::size);
  CHECK(words(with_last(1.001)) == Formats::General::size);
  CHECK(words(with_last(3)) == Formats::General::size);
  CHECK(words(warm, {{}, Compression::none}) == Formats::General::size);
}

TEST_CASE("an indefinite clover term is inverted, and a singular one is an error") {
  const auto lattice = test::lattice({4, 4, 2, 2});
  const auto psi = test::spinor_noise(lattice, 1);
  auto out = shaped_like<double>(psi);
  const test::Wilson rough(hot_start(lattice, {1}), 0.2, 30);
  rough.op.clover_inverse(out, psi);
  CHECK(test::spinor_error(psi, 0, rough.naive.clover(naive::vectors_of(out))) < 1e-13);

  // A constant field in the x-y plane, whose plaquette is diag(i, -i, 1). There A = 1 ± κ csw.
  const naive::Table flux({4, 4, 2, 2}, [](naive::Site x, int mu) {
    const std::complex<double> phase = std::polar(1.0, mu == 1 ? M_PI * x[0] / 2 : 0);
    return naive::Matrix{{{phase, 0, 0}, {0, std::conj(phase), 0}, {0, 0, 1}}};
  });
  const test::Wilson singular(test::field_of(flux), 0.125, 8);
  singular.op.apply(out, psi);
  CHECK(test::spinor_error(out, 0, singular.naive.apply(naive::vectors_of(psi))) < 1e-13);
  const std::string words =
      "singular at kappa = 0.125: 128 of its blocks have no inverse, the first at site (0, 0, 0, "
      "0)";
  check_error<InvalidArgument>(words, [&] { singular.op.clover_inverse(out, psi); });
  check_error<InvalidArgument>(words, [&] { WilsonSolver{singular.op}; });

  const WilsonOperator regular = singular.op.with_kappa({0.1});
  regular.clover_inverse(out, psi);
  CHECK(test::spinor_error(psi, 0, naive::Wilson{flux, 0.1, 8}.clover(naive::vectors_of(out))) <
        1e-13);
}

#ifdef __CUDACC__
TEST_CASE("M is right to the last source of a spinor field past 2^31 reals", "[large]") {
  const Lattice lattice(Context<test::Backend>(), {32, 32, 32, 32});
  const test::Wilson dirac(warm_start(lattice, {1}), 0.12, 1);
  const auto in = convert<float>(test::spinor_noise(lattice, 180, Sites::odd));
  test::Spinors<float> out(lattice, 180, Sites::even);
  dirac.op.dslash(out, in);

  std::vector<float> reals(12 * lattice.volume());
  export_vectors(milc_order(reals), out, GammaBasis::degrand_rossi, Batch{179, 1});
  test::Spinors<float> last(lattice, 1, Sites::even);
  import_vectors(last, milc_order(reals), GammaBasis::degrand_rossi);
  const auto source =
      naive::vectors_of(random_sources<4>(lattice, 1, Noise::gaussian, {1}, Sites::odd, 179));
  CHECK(naive::relative_error(naive::vectors_of(last), dirac.naive.dslash(std::cref(source)),
                              20'000) < naive::tolerance<float>);
}
#endif

TEST_CASE("Wilson operators refuse bad arguments, and pass over an empty batch") {
  const auto lattice = test::lattice({2, 2, 2, 4});
  const auto gauge = cold_start(lattice);
  const WilsonOperator op(gauge, {0.1}, {1});
  test::Spinors<> even(lattice, 1, Sites::even);
  test::Spinors<> all(lattice);
  check_error<InvalidArgument>("needed on odd sites",
                               [&] { op.apply(even, convert<double>(even)); });
  check_error<InvalidArgument>("needed on all sites", [&] { op.schur()(all, even); });
  check_error<InvalidArgument>("aliases", [&] { op.apply(all, all); });
  check_error<InvalidArgument>("aliases", [&] { op.schur()(even, even); });
  check_error<InvalidArgument>(
      "different lattices", [&] { op.clover(all, test::Spinors<>(test::lattice({2, 2, 4, 2}))); });
  check_error<InvalidArgument>("kappa is nan", [&] { op.with_kappa({NAN}); });
  check_error<InvalidArgument>("u0 is 0", [&] { WilsonOperator(gauge, {0.1}, {1, {0}}); });
  check_error<InvalidArgument>("csw is inf", [&] { WilsonOperator(gauge, {0.1}, {HUGE_VAL}); });
  check_error<InvalidArgument>(
      "even extents", [] { WilsonOperator(cold_start(test::lattice({2, 2, 3, 4})), {0.1}); });
  CHECK(WilsonSolver(op).solve(test::Spinors<>(lattice, 0)).report.sources.empty());
}
