#include "support/quarks.hpp"
#include "support/ranks.hpp"

using namespace stapler;
using test::check_error;

namespace {

/// The colours, and the precisions of the matrices and of the vectors.
template <int Colours, class Matrices, class Vectors>
struct CoarseCase {
  static constexpr int colours = Colours;
  using Operator = CoarseOperator<test::Backend, Colours, Matrices>;
  using P = Vectors;
  static constexpr double bound = std::max(naive::tolerance<Matrices>, naive::tolerance<Vectors>);
};

// 6 colours put both chiralities into one block, and 34 give a thread several blocks.
using CoarseCases = std::tuple<CoarseCase<6, double, double>, CoarseCase<6, float, Half>,
                               CoarseCase<24, Half, float>, CoarseCase<34, float, float>>;
using SmallCoarse = CoarseCase<6, double, double>::Operator;

template <class Operator>
auto coarse_noise(const Operator& op, int sources, Sites sites = Sites::all) {
  typename Operator::template Field<> field(op.lattice(), sources, sites);
  fill_random(field, Noise::gaussian, {1});
  return field;
}

/// Checks every operation, and its adjoint, on the last of so many sources.
template <class Case>
void check_coarse(const typename Case::Operator& op, const naive::Coarse& dense, int sources,
                  double bound = Case::bound) {
  const auto exact = coarse_noise(op, sources);
  const auto in = convert<typename Case::P>(exact);
  auto out = shaped_like<typename Case::P>(in);
  const naive::Numbers v = naive::numbers_of(exact, sources - 1);
  for (const Dagger dagger : {Dagger::no, Dagger::yes}) {
    const auto error = [&](double site_weight, double hop_weight) {
      return naive::relative_error(naive::numbers_of(out, sources - 1),
                                   dense.apply(v, site_weight, hop_weight, dagger == Dagger::yes));
    };
    op(out, in, dagger);
    CHECK(error(1, 1) < bound);
    op.clover(out, in, dagger);
    CHECK(error(1, 0) < bound);
    for (const Sites sites : {Sites::even, Sites::odd}) {
      std::decay_t<decltype(out)> part(op.lattice(), sources, sites);
      op.dslash(part, convert<typename Case::P>(exact, detail::opposite(sites)), dagger);
      copy(out, part);
    }
    CHECK(error(0, 1) < bound);
  }
}

}  // namespace

TEMPLATE_LIST_TEST_CASE("every coarse operation equals the dense one", "", CoarseCases) {
  const Extents extents = TestType::colours > 6 ? Extents{2, 2, 2, 4} : Extents{4, 2, 6, 10};
  for (const Symmetry symmetry : {Symmetry::gamma5, Symmetry::none}) {
    const naive::Coarse dense(naive::extents_of(extents), TestType::colours,
                              symmetry == Symmetry::gamma5, 1);
    const auto op =
        naive::operator_of<typename TestType::Operator>(test::lattice(extents), dense, symmetry);
    for (const int sources : {1, 3, TestType::colours == 24 ? 19 : 2})
      check_coarse<TestType>(op, dense, sources);
  }
}

TEMPLATE_LIST_TEST_CASE("the coarse even-odd form is the Schur complement, and has its adjoint", "",
                        CoarseCases) {
  using P = typename TestType::P;
  const Extents extents{2, 4, 2, 2};
  for (const Symmetry symmetry : {Symmetry::gamma5, Symmetry::none}) {
    const naive::Coarse dense(naive::extents_of(extents), TestType::colours,
                              symmetry == Symmetry::gamma5, 2);
    const auto op =
        naive::operator_of<typename TestType::Operator>(test::lattice(extents), dense, symmetry);
    const int sources = symmetry == Symmetry::gamma5 ? 4 : 1;
    const auto v = convert<P>(coarse_noise(op, sources, Sites::even));
    auto product = shaped_like<P>(v);
    op.clover_inverse(product, v);
    CHECK(naive::relative_error(dense.apply(naive::numbers_of(product), 1, 0),
                                naive::numbers_of(v)) < TestType::bound);

    // With -X⁻¹ Y v on the odd sites, M gives X K v on the even ones and zero on the odd.
    auto odd = convert<P>(v, Sites::all);
    auto whole = shaped_like<P>(odd);
    op.dslash(whole, odd);
    op.clover_inverse(whole, whole);
    axpby(whole, 1, odd, -1, whole);
    op.schur()(product, v);
    CHECK(naive::relative_error(dense.apply(naive::numbers_of(product), 1, 0),
                                dense.apply(naive::numbers_of(whole), 1, 1)) < TestType::bound);

    auto adjoint = shaped_like<P>(v);
    op.schur()(adjoint, product, Dagger::yes);
    CHECK(std::fabs(inner(adjoint, v).back().re / norm2(product).back() - 1) < TestType::bound);
  }
}

TEST_CASE("matrices too large for a GPU's cache, whose links are read once, give the same M") {
  using Case = CoarseCase<34, float, float>;
  const naive::Coarse dense({4, 4, 4, 4}, 34, true, 8);
  const Lattice lattice(test::context(), {4, 4, 4, 4}, {{}, GENERATE(0, 11)});
  check_coarse<Case>(naive::operator_of<Case::Operator>(lattice, dense, Symmetry::gamma5), dense,
                     2);
}

TEST_CASE("coarse matrices come back, with their inverses, in either order") {
  const Extents extents{2, 2, 4, 2};
  const auto lattice = test::lattice(extents);
  const Symmetry symmetry = GENERATE(Symmetry::gamma5, Symmetry::none);
  naive::Coarse dense(naive::extents_of(extents), 6, symmetry == Symmetry::gamma5, 3);
  // Without a diagonal, X needs pivoting.
  for (std::size_t n = 0; n < 12 * dense.x.volume(); ++n)
    dense.x.reals[2 * (n / 12 * 144 + n % 12 * 13)] = 0;
  const auto op = naive::operator_of<SmallCoarse>(lattice, dense, symmetry);
  CHECK(op.symmetry() == symmetry);
  naive::Coarse back = dense;
  op.export_matrices(natural_order(back.x.reals), CoarseMatrix::x);
  op.export_matrices(natural_order(back.y.reals), CoarseMatrix::y);
  CHECK((back.x.reals == dense.x.reals && back.y.reals == dense.y.reals));

  op.export_matrices(natural_order(back.x.reals), CoarseMatrix::x_inverse);
  op.export_matrices(natural_order(back.y.reals), CoarseMatrix::y_hat);
  const naive::Numbers v = naive::numbers_of(coarse_noise(op, 1));
  CHECK(naive::relative_error(dense.apply(back.apply(v, 1, 0), 1, 0), v) < 1e-12);
  CHECK(naive::relative_error(dense.apply(back.apply(v, 0, 1), 1, 0), dense.apply(v, 0, 1)) <
        1e-12);

  std::vector<double> x(dense.x.reals.size());
  std::vector<double> y(dense.y.reals.size());
  op.export_matrices(milc_order(x), CoarseMatrix::x);
  op.export_matrices(milc_order(y), CoarseMatrix::y);
  CHECK(x[x.size() / 2 + 2] == dense.x.at({1, 0, 0, 0})[1].real());
  check_coarse<CoarseCase<6, double, double>>(
      {lattice, milc_order(x), milc_order(y), Symmetry::none}, dense, 1);
}

TEST_CASE("a coarse operator is solved in mixed precision") {
  const naive::Coarse dense({4, 2, 2, 4}, 6, true, 4);
  const auto op =
      naive::operator_of<SmallCoarse>(test::lattice({4, 2, 2, 4}), dense, Symmetry::gamma5);
  const auto b = coarse_noise(op, 2);
  const auto in_float = [&](auto& out, const auto& in)
      -> std::enable_if_t<!std::is_same_v<decltype(out), SmallCoarse::Field<Half>&>> {
    op.apply(out, in);
  };
  const auto [x, report] = bicgstab(in_float, b);
  CHECK(report.inner == Precision::single);
  CHECK(naive::relative_error(dense.apply(naive::numbers_of(x, 1), 1, 1),
                              naive::numbers_of(b, 1)) <= 1e-10);
}

TEST_CASE("coarse operators refuse bad arguments") {
  const auto lattice = test::lattice({2, 2, 2, 4});
  naive::Coarse dense({2, 2, 2, 4}, 6, false, 5);
  const auto make = [&](Symmetry symmetry) {
    return naive::operator_of<SmallCoarse>(lattice, dense, symmetry);
  };
  check_error<InvalidArgument>("gamma5 X is not Hermitian at site (0, 0, 0, 0)",
                               [&] { make(Symmetry::gamma5); });
  check_error<InvalidArgument>("the array of Y has 9216 reals, but 8 matrices", [&] {
    SmallCoarse(lattice, natural_order(dense.x.reals), natural_order(dense.x.reals),
                Symmetry::none);
  });
  check_error<InvalidArgument>("even extents", [&] {
    SmallCoarse(test::lattice({2, 2, 1, 8}), natural_order(dense.x.reals),
                natural_order(dense.y.reals), Symmetry::none);
  });

  std::copy_n(dense.x.at({1, 0, 1, 3}), 12, dense.x.at({1, 0, 1, 3}) + 12);
  const SmallCoarse op = make(Symmetry::none);
  check_error<InvalidArgument>("X is singular at 1 site(s), the first being site (1, 0, 1, 3)",
                               [&] { op.schur(); });
  auto all = coarse_noise(op, 1);
  auto even = coarse_noise(op, 1, Sites::even);
  check_error<InvalidArgument>("aliases", [&] { op.apply(all, all); });
  check_error<InvalidArgument>("needed on odd sites",
                               [&] { op.dslash(even, convert<double>(even)); });
  check_error<InvalidArgument>("1 and 2 source(s)", [&] { op.clover(all, coarse_noise(op, 2)); });
  auto none = coarse_noise(op, 0);
  op.apply(none, coarse_noise(op, 0));

  dense.y.at({0, 1, 0, 2})[1000] = NAN;
  check_error<InvalidArgument>(
      "Y is not finite, or too large for its precision, at site (0, 1, 0, 2)",
      [&] { make(Symmetry::none); });
}

TEST_CASE("every mask and grid gives the dense coarse operator", "[ranks]") {
  using Case = CoarseCase<6, double, double>;
  const Extents extents{4, 6, 2, 4};
  const Symmetry symmetry = GENERATE(Symmetry::gamma5, Symmetry::none);
  const naive::Coarse dense(naive::extents_of(extents), 6, symmetry == Symmetry::gamma5, 6);
  const auto schur_product = [](const SmallCoarse& op) {
    auto v = coarse_noise(op, 1, Sites::odd);
    op.schur()(v, convert<double>(v), Dagger::yes);
    op.schur()(v, convert<double>(v));
    return naive::numbers_of(v);
  };
  const naive::Numbers alone =
      schur_product(naive::operator_of<SmallCoarse>(test::lattice(extents), dense, symmetry));
  for (const Decomposition& decomposition : ranks_test::even_decompositions(extents)) {
    const auto op =
        naive::operator_of<SmallCoarse>(ranks_test::split(extents, decomposition), dense, symmetry);
    INFO("grid " << to_string(op.lattice().placement().grid) << ", mask "
                 << decomposition.partition);
    check_coarse<Case>(op, dense, 1 + decomposition.partition % 2);
    CHECK(naive::relative_error(schur_product(op), alone) < 1e-13);
    if (decomposition.partition != 15) continue;
    check_coarse<Case>(op.with_halo(Precision::single), dense, 1, naive::tolerance<float>);
    check_coarse<Case>(op.with_halo(Precision::half), dense, 1, naive::tolerance<Half>);
    CHECK(naive::relative_error(schur_product(op.with_halo(Precision::half)), alone) > 1e-7);
  }

  using Many = CoarseCase<24, Half, float>;
  const naive::Coarse large({2, 2, 4, 4}, 24, symmetry == Symmetry::gamma5, 7);
  check_coarse<Many>(
      naive::operator_of<Many::Operator>(ranks_test::split({2, 2, 4, 4}, {{}, 3}), large, symmetry),
      large, 4);
}
