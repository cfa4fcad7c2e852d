// Wilson quarks on any number of ranks.
#include "support/ranks.hpp"
#include "support/wilson.hpp"

using namespace ranks_test;
using test::check_error;

TEST_CASE("every link format, mask and grid gives the naive clover operator", "[ranks]") {
  const Extents extents = GENERATE(Extents{4, 2, 6, 8}, Extents{12, 8, 2, 4});
  const auto noise = test::spinor_noise(test::lattice(extents), 1);
  const naive::SpinorTable psi = naive::vectors_of(noise);
  const std::vector<DiracOptions> choices{{},
                                          {Boundary::antiperiodic().twisted({1, 2, 3, 4})},
                                          {Boundary::periodic(), Compression::none}};
  for (std::size_t choice = 0; choice < choices.size(); ++choice) {
    const test::Wilson alone(warm_start(noise.lattice(), {1}), 0.13, 1.5, choices[choice]);
    const Dagger dagger = choice == 1 ? Dagger::yes : Dagger::no;
    const naive::SpinorTable expected(psi.extents, alone.naive.apply(psi, choice == 1 ? 1 : -1));
    for (const Decomposition& decomposition : even_decompositions(extents)) {
      const auto lattice = split(extents, decomposition);
      INFO("grid " << to_string(lattice.placement().grid) << ", mask " << decomposition.partition);
      const WilsonOperator op(warm_start(lattice, {1}), {0.13}, {1.5}, choices[choice]);
      const auto in = test::spinors_of(
          lattice, std::vector((choice + decomposition.partition) % 2 == 0 ? 1 : 3, psi));
      const auto in_precision = [&](auto p) {
        auto out = shaped_like<decltype(p)>(in);
        op(out, convert<decltype(p)>(in), dagger);
        CHECK(test::spinor_error(out, in.count() - 1, std::cref(expected)) <
              naive::tolerance<decltype(p)>);
      };
      std::apply([&](auto... p) { (in_precision(p), ...); }, test::SpinPolicies{});
    }
  }
}

TEST_CASE("Wilson solves do not depend on the grid or on the halos' precision", "[ranks]") {
  const Extents extents{4, 2, 4, 4};
  const auto measure = [](const Lattice<test::Backend>& lattice, std::size_t method,
                          const SolveSettings& settings) {
    const WilsonOperator op(warm_start(lattice, {1}), {0.1}, {1});
    const auto solver = method == 0   ? WilsonSolver(op)
                        : method == 1 ? WilsonSolver(op, cgnr)
                                      : WilsonSolver(op, gcr);
    std::vector<double> values = pion_correlator(solver, {3, 1, 0, 3}, settings).values;
    values.push_back(chiral_condensate(solver, 1, {2}, settings).value);
    return values;
  };
  const std::vector<double> alone = measure(test::lattice(extents), 0, {});
  std::vector<Decomposition> splits = even_decompositions(extents);
  splits.erase(splits.begin(), splits.begin() + 15);
  for (std::size_t i = 0; i < splits.size() + 3; ++i) {
    SolveSettings settings = test::with_inner(test::all_precisions[i % 2]);
    settings.halo = test::all_precisions[(i + 2) % 3];
    CHECK(test::largest_difference(
              measure(split(extents, splits[i % splits.size()]), i / 2 % 3, settings), alone) <
          1e-8);
  }
}

TEST_CASE("Wilson halos are half-Wilson vectors", "[ranks]") {
  const Lattice lattice(Context<test::Backend>(), {4, 4, 4, 8}, {{}, 8});
  const WilsonOperator op(cold_start(lattice), {0.1});
  const auto site_bytes = [&](auto p) {
    test::Spinors<decltype(p)> out(lattice, 1, Sites::even);
    const std::size_t before = lattice.context().halo_bytes();
    op.dslash(out, test::Spinors<decltype(p)>(lattice, 1, Sites::odd));
    return (lattice.context().halo_bytes() - before) / (2 * 32);
  };
  CHECK(site_bytes(double{}) == 96);
  CHECK(site_bytes(float{}) == 48);
  CHECK(site_bytes(Half{}) == 28);
}

TEST_CASE("a clover term that is singular on one rank is an error on all", "[ranks]") {
  // Only the last time slice has a field, and there A = 1 ± κ csw.
  const naive::Table flux({4, 4, 2, 8}, [](naive::Site x, int mu) {
    const std::complex<double> phase = std::polar(1.0, mu == 1 && x[3] == 7 ? M_PI * x[0] / 2 : 0);
    return naive::Matrix{{{phase, 0, 0}, {0, std::conj(phase), 0}, {0, 0, 1}}};
  });
  const auto lattice = split({4, 4, 2, 8}, {Extents{1, 1, 1, size()}});
  const WilsonOperator op(
      import_links(lattice, natural_order(naive::local_part(flux, lattice.geometry()).reals)),
      {0.125}, {8});
  check_error<InvalidArgument>("the first at site (0, 0, 0, 7)", [&] { op.schur(); });
}
