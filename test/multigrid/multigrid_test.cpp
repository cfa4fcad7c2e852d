#include "stapler/multigrid.hpp"

#include "support/ranks.hpp"
#include "support/wilson.hpp"

using namespace stapler;
using test::check_error;

namespace {

using SmallMultigrid = MultigridSolver<test::Backend, 8>;
using SmallTransfer = Transfer<test::Backend, 8>;
static_assert(std::is_move_assignable_v<SmallTransfer>);
static_assert(std::is_same_v<CoarseTransfer<test::Backend, 8, 16>::Fine,
                             CoarseField<test::Backend, 16, float>>);

struct Gamma5 {
  detail::Vectors<WithSpins<4, Half>> out, in;
  STAPLER_HD void operator()(detail::Spot at, Site /*x*/) const {
    out.store(at, times_gamma5(in(at)));
  }
};

/// Three levels on 4x4x4x8.
MultigridOptions three_levels() {
  MultigridOptions options;
  options.blocks = {{2, 2, 2, 2}, {1, 1, 1, 2}};
  options.relaxation = 20;
  options.refinements = 1;
  return options;
}

/// The largest |a - b| / |b| of the sources.
template <class A, class B>
double relative_distance(const A& a, const B& b) {
  auto difference = convert<double>(a);
  const auto wide = convert<double>(b);
  axpby(difference, 1, difference, -1, wide);
  const std::vector<double> misses = norm(difference), sizes = norm(wide);
  std::vector<double> ratios(sizes.size());
  for (std::size_t i = 0; i < sizes.size(); ++i) ratios[i] = misses[i] / sizes[i];
  return test::largest_difference(ratios, std::vector<double>(ratios.size()));
}

template <class Field>
Field noise_field(const Lattice<test::Backend>& lattice, int count, std::uint64_t seed,
                  Sites sites = Sites::all) {
  Field field(lattice, count, sites);
  fill_random(field, Noise::gaussian, {seed});
  return field;
}

/// R P = 1, R = P† and R M P = Mc, to the rounding of 16 bits.
template <class Operator, class Transfers, class Coarse>
void check_galerkin(const Operator& op, const Transfers& transfer, const Coarse& coarse,
                    int sources) {
  using Fine = typename Transfers::Fine;
  const auto c = noise_field<typename Transfers::Coarse>(coarse.lattice(), sources, 5);
  auto back = shaped_like<float>(c), expected = shaped_like<float>(c);
  Fine prolonged(op.lattice(), sources), applied(op.lattice(), sources);
  transfer.to_fine(prolonged, c);
  transfer.to_coarse(back, prolonged);
  CHECK(relative_distance(back, c) < 2e-4);

  op.apply(applied, prolonged);
  transfer.to_coarse(expected, applied);
  coarse.apply(back, c);
  CHECK(relative_distance(back, expected) < 1e-4);

  for (const Sites sites : {Sites::even, Sites::odd}) {
    const auto f = noise_field<Fine>(op.lattice(), sources, 6, sites);
    Fine part(op.lattice(), sources, sites);
    transfer.to_fine(part, c);
    CHECK(relative_distance(part, convert<double>(prolonged, sites)) < 1e-6);
    transfer.to_coarse(back, f);
    const auto miss = inner(part, f).back() - inner(c, back).back();
    CHECK(std::sqrt(norm2(miss)) < 1e-5 * norm(c).back() * norm(back).back());
  }
}

template <class Level>
int check_levels(const Level& level, int sources) {
  if (!level.coarser) return 1;
  check_galerkin(level.op, *level.transfer, level.coarser->op, sources);
  return 1 + check_levels(*level.coarser, sources);
}

WilsonOperator<test::Backend> smooth_clover(const Lattice<test::Backend>& lattice, double kappa,
                                            double csw = 1.5) {
  auto gauge = cold_start(lattice);
  Heatbath heatbath({6.0});
  for (int i = 0; i < 3; ++i) heatbath.sweep(gauge);
  return {gauge, {kappa}, {csw}};
}

}  // namespace

TEST_CASE("R P is the identity and R M P the coarse operator, for even, odd and uneven blocks") {
  const auto [extents, blocks] = GENERATE(std::pair(Extents{4, 2, 4, 8}, Extents{2, 2, 2, 4}),
                                          std::pair(Extents{6, 6, 2, 6}, Extents{2, 2, 2, 2}),
                                          std::pair(Extents{10, 4, 2, 6}, Extents{4, 2, 2, 4}));
  const auto lattice = test::lattice(extents);
  const DiracOptions twisted{Boundary::antiperiodic().twisted({1, 2, 3, 4})};
  const WilsonOperator op(warm_start(lattice, {1}), {0.13}, {extents[0] == 6 ? 0 : 1.5},
                          extents[0] == 10 ? twisted : DiracOptions{});
  const auto near_null = noise_field<SmallTransfer::Fine>(lattice, 8, 1);
  const SmallTransfer transfer(near_null, {extents, blocks});
  check_galerkin(op, transfer, coarsen(op, transfer), extents[0] == 4 ? 1 : 6);

  // Both chiralities of every vector are in the range of P.
  auto projected = shaped_like<Half>(near_null), chiral = shaped_like<Half>(near_null);
  SmallTransfer::Coarse coarse(transfer.coarse_lattice(), 8);
  detail::for_each_spot(chiral, {0, 8},
                        Gamma5{detail::vectors(chiral), detail::vectors(near_null)});
  for (const auto* v : {&near_null, &std::as_const(chiral)}) {
    transfer.to_coarse(coarse, *v);
    transfer.to_fine(projected, coarse);
    CHECK(relative_distance(projected, *v) < 5e-4);
  }
}

TEST_CASE("a transfer is orthonormal for nearly dependent vectors, and reports dependent ones") {
  const auto lattice = test::lattice({4, 4, 4, 4});
  const Blocking blocking = Blocking::of_blocks({4, 4, 4, 4}, {2, 2, 2, 2});
  const auto noise = test::spinor_noise(lattice, 8);
  const auto same = test::spinors_of(lattice, std::vector(8, naive::vectors_of(noise, 7)));
  const auto mixed = [&](const Scalars& share, const Scalars& common) {
    auto sum = shaped_like<double>(noise);
    axpby(sum, share, noise, common, same);
    return convert<Half>(sum);
  };
  const WilsonOperator op(cold_start(lattice), {0.1});
  const SmallTransfer transfer(mixed(2e-4, 1), blocking);
  check_galerkin(op, transfer, coarsen(op, transfer), 2);

  const auto refused = [&](const std::string& words, const SmallTransfer::Fine& vectors,
                           const Blocking& cut) {
    check_error<InvalidArgument>(words, [&] { SmallTransfer(vectors, cut); });
  };
  refused("dependent or not finite on 32 chiral block(s)", mixed(0, 1), blocking);
  refused("the first at coarse site (0, 0, 0, 0)",
          mixed(std::vector<double>{1, 1, 1, 0, 1, 1, 1, 1}, 0), blocking);
  refused("not finite", mixed(NAN, 0), blocking);
  refused("holds only 6 independent vectors", mixed(1, 0), {{4, 4, 4, 4}, {4, 4, 4, 4}});
  refused("even numbers of blocks", mixed(1, 0), {{4, 4, 4, 4}, {2, 2, 2, 1}});
  refused("needs 8 vectors on all sites", SmallTransfer::Fine(lattice, 7), blocking);
  SmallTransfer::Coarse few(transfer.coarse_lattice(), 8);
  check_error<InvalidArgument>("from number 1 on",
                               [&] { transfer.to_coarse(few, mixed(1, 0), 1); });
}

TEST_CASE("multigrid on three levels equals BiCGStab, for other masses too") {
  const auto lattice = test::lattice({4, 4, 4, 8});
  const SmallMultigrid set_up(smooth_clover(lattice, 0.132), three_levels());
  const auto b = test::spinor_noise(lattice, 5);
  for (const SmallMultigrid& solver : {set_up, set_up.with_kappa({0.12})}) {
    CHECK(check_levels(solver.finest(), 5) == 3);
    const auto [x, report] = solver.solve(b);
    const auto [expected, plain] = WilsonSolver(solver.dirac(), bicgstab).solve(b);
    CHECK(relative_distance(x, expected) < 1e-8);
    CHECK(3 * report.iterations() < plain.iterations());
  }
}

TEST_CASE("multigrid takes zero, scaled and bad sources, and repeats its bits") {
  const auto lattice = test::lattice({4, 4, 4, 8});
  const auto op = smooth_clover(lattice, 0.13);
  const SmallMultigrid solver(op, three_levels());
  auto b = test::spinors_of(lattice,
                            std::vector(4, naive::vectors_of(point_sources<4>(lattice, {}), 3)));
  axpby(b, std::vector{1.0, 0.0, 0x1p-100, 0x1p100}, b, 0, b);
  const auto [x, report] = solver.solve(b);
  CHECK(report.sources[1].iterations == 0);
  CHECK(report.sources[2].iterations == report.sources[0].iterations);
  CHECK(report.sources[3].iterations == report.sources[0].iterations);
  const std::vector<double> sizes = norm(x);
  CHECK(sizes[1] == 0);
  CHECK(std::fabs(sizes[3] * 0x1p-100 / sizes[0] - 1) < 1e-12);

  auto bad = shaped_like<double>(b);
  axpby(bad, NAN, b, 0, b);
  check_error<NotConverged>("not finite", [&] { solver.solve(bad); });
  SolveSettings brief;
  brief.max_iterations = 1;
  check_error<NotConverged>("max_iterations", [&] { solver.solve(b, brief); });
  const auto one = test::spinor_noise(lattice, 1);
  const SolveReport floor = test::failure_of("stalled", [&] { solver.solve(one, {1e-20}); });
  CHECK((floor.residual() > 1e-20 && floor.residual() < 1e-13));
  CHECK(solver.solve(test::Spinors<>(lattice)).report.iterations() == 0);
  CHECK(norm2(solver.solve(b).solution) == norm2(x));
  CHECK(norm2(SmallMultigrid(op, three_levels()).solve(b).solution) == norm2(x));
  CHECK(solver.solve(test::Spinors<>(lattice, 0)).report.sources.empty());
  for (const Precision inner : test::all_precisions)
    CHECK(solver.solve(b, test::with_inner(inner)).report.iterations() <= report.iterations() + 2);
}

TEST_CASE("multigrid solves on a free field, at kappa = 0, and on a lattice with no blocks") {
  const auto [extents, kappa] =
      GENERATE(std::pair(Extents{4, 4, 4, 8}, 0.1249), std::pair(Extents{4, 2, 2, 6}, 0.0),
               std::pair(Extents{2, 2, 2, 2}, 0.1));
  const test::Wilson dirac(cold_start(test::lattice(extents)), kappa);
  const SmallMultigrid solver(dirac.op);
  CHECK(solver.choices().levels.size() == (extents[0] == 2 ? 1 : 2));
  const auto b = test::spinor_noise(dirac.op.lattice(), 1);
  const auto [x, report] = solver.solve(b);
  CHECK(dirac.residual(x, b, 0) <= 1e-10);
  CHECK(report.iterations() < 30);
}

TEST_CASE("low modes on the coarsest level carry multigrid to the critical kappa") {
  // On a free periodic field, M is 1 - 8 kappa on the constant vectors.
  const test::Wilson dirac(cold_start(test::lattice({4, 4, 4, 8})), 0.12499, 0,
                           {Boundary::periodic()});
  MultigridOptions options;
  options.blocks = {{2, 2, 2, 2}};
  options.smoothing = {4, 2};
  options.relaxation = 30;
  const MultigridSolver solver(dirac.op, options);
  CHECK(solver.finest().coarser->low != nullptr);
  const auto b = test::spinor_noise(dirac.op.lattice(), 1);
  const auto [x, report] = solver.solve(b);
  CHECK(dirac.residual(x, b, 0) <= 1e-10);
  CHECK(report.iterations() < 30);
}

TEST_CASE("multigrid chooses blocks for any even extents, and says so") {
  const auto chosen = [](const Extents& extents, const MultigridOptions& options = {}) {
    return to_string(detail::choose(Geometry(extents), 24, options));
  };
  const auto has = [](const std::string& text, const char* words) {
    INFO(text);
    CHECK(text.find(words) != std::string::npos);
  };
  has(chosen({32, 32, 32, 32}), "level 0: 32x32x32x32, blocks 4x4x4x4");
  has(chosen({32, 32, 32, 32}), "level 2: 4x4x4x4, smoothing");
  has(chosen({64, 64, 64, 96}), "level 3: 4x4x4x6, smoothing");
  has(chosen({6, 10, 18, 2}), "blocks 3x5x4x1 to 3x5x5x1");
  has(chosen({20, 20, 20, 64}), "level 1: 4x4x4x20");
  has(chosen({24, 24, 24, 48}), "level 1: 6x6x6x12, blocks 1x1x3x2 to 2x2x3x2");
  for (int extent = 2; extent < 200; extent += 2) {
    const Blocking blocking = Blocking::near({extent, 8, 8, 8}, 4);
    CHECK(blocking.largest()[0] <= 5);
    CHECK(blocking.smallest()[0] >= std::min(3, extent / 2));
  }

  const auto refused = [&](const char* words, const MultigridOptions& options) {
    check_error<InvalidArgument>(words, [&] { chosen({12, 12, 12, 8}, options); });
  };
  refused("do not divide the local lattice 12x12x12x8 in t; the sides that do are 1, 2, 4",
          {{}, {{3, 3, 3, 3}}});
  refused("into an even number in x", {{}, {{4, 4, 4, 4}}});
  refused("do not divide", {{}, {{0, 2, 2, 2}}});
  refused("holds only 12 independent vectors of each chirality, not 24", {{}, {{1, 1, 1, 2}}});
  refused("number of levels is 0", {0});
  refused("entries for 3 levels, but ask for 2", {2, {}, {8, 4, 4}});
  refused("level 2 has 2x2x2x2 sites on each rank, and the next would be no smaller", {8});
  refused("smoothing is 0", {{}, {}, {0}});
  refused("iterations is 65", {{}, {}, {}, {65}});
  refused("relaxation is -1", {{}, {}, {}, {}, -1});
}

TEST_CASE("multigrid pays for light quarks alone, and only if it fits") {
  const auto pays = [](double kappa, int sources, std::size_t memory) {
    const Lattice lattice(Context<test::Backend>({{}, memory}), {4, 4, 4, 4});
    return multigrid_pays(smooth_clover(lattice, kappa), sources);
  };
  CHECK_FALSE(pays(0.05, 4000, std::size_t{1} << 32));
  CHECK(pays(0.15, 4000, std::size_t{1} << 32));
  CHECK_FALSE(pays(0.15, 4000, std::size_t{1} << 30));
  CHECK_FALSE(pays(10, 4000, std::size_t{1} << 32));
}

TEST_CASE("GCR restarts early where memory is short") {
  const auto peak = [](std::size_t memory) {
    const Lattice lattice(Context<test::Backend>({{}, memory}), {4, 4, 4, 4});
    const WilsonSolver solver(smooth_clover(lattice, 0.1), gcr);
    CHECK(solver.solve(test::spinor_noise(lattice, 2)).report.converged());
    return lattice.context().memory().peak();
  };
  const std::size_t unlimited = peak(std::size_t{1} << 30);
  CHECK(peak(unlimited - 100'000) <= unlimited - 100'000);
}

TEST_CASE("multigrid takes under a quarter of BiCGStab's iterations", "[reference]") {
  const auto data = test::reference_data();
  if (!data) return;
  const test::Wilson dirac(read_gauge<double>(test::context(), *data / "gauge/lat.sample.l8888"),
                           0.135, 1.769);
  const auto b = test::spinors_of(dirac.op.lattice(),
                                  {naive::vectors_of(point_sources<4>(dirac.op.lattice(), {}))});
  const MultigridSolver solver(dirac.op);
  const auto [x, report] = solver.solve(b);
  const auto [expected, plain] = WilsonSolver(dirac.op, bicgstab).solve(b);
  CHECK(dirac.residual(x, b, 0) <= 1e-10);
  CHECK(relative_distance(x, expected) < 1e-8);
  CHECK(4 * report.iterations() < plain.iterations());
  CHECK(check_levels(solver.finest(), 1) == 2);
}

TEST_CASE("multigrid does not depend on the grid", "[ranks]") {
  using namespace ranks_test;
  const Extents extents{4, 4, 8, 16};
  MultigridOptions options = three_levels();
  options.relaxation = 10;
  options.refinements = 0;
  const auto measure = [&](const Lattice<test::Backend>& lattice) {
    const SmallMultigrid solver(smooth_clover(lattice, 0.125), options);
    CHECK(check_levels(solver.finest(), 1) == 3);
    const auto [x, report] = solver.solve(test::spinor_noise(lattice, 1));
    return std::pair(norm2_by_time(x), report.iterations());
  };
  const auto [alone, iterations] = measure(test::lattice(extents));
  const Extents grid{1, 1, size() == 4 ? 2 : 1, std::min(size(), 2)};
  for (const int partition : {1, 15}) {
    const auto [values, count] = measure(split(extents, {grid, partition}));
    CHECK(test::largest_difference(values, alone) < 1e-8 * alone[0]);
    CHECK(std::abs(count - iterations) <= 1);
  }
}
