// Rational approximations, molecular dynamics, the Markov chain and its checkpoints.
#include <future>

#include "support/dynamics.hpp"
#include "support/limits.hpp"
#include "support/ranks.hpp"

using namespace stapler;
using test::check_error;

namespace {

using TestRhmc = Rhmc<test::Backend>;

Ensemble small_ensemble() { return Ensemble::hisq(5.8, {0.85}, {{{0.2}, 2}, {{0.6}, 1, {-0.2}}}); }

RhmcSettings brief_trajectories() {
  RhmcSettings settings;
  settings.length = 0.3;
  return settings;
}

test::Gauge small_field() { return warm_start(test::lattice({2, 2, 2, 4}), {1}); }

/// Molecular dynamics with its momenta and pseudofermions in the open.
struct Dynamics {
  Ensemble ensemble = small_ensemble();
  test::Gauge gauge = small_field();
  test::Momenta momenta = random_momenta(gauge.lattice(), {2});
  Pseudofermions<test::Backend> quarks{ensemble.flavours, precise()};
  double drawn = quarks.refresh(gauge, {3});

  static RhmcSettings precise() {
    RhmcSettings settings;
    settings.force_tolerance = settings.action_tolerance = 1e-12;
    return settings;
  }

  double energy() {
    return kinetic_energy(momenta) + gauge_action(gauge, ensemble.action) + quarks.action(gauge);
  }

  /// The change in energy.
  double run(double length, int steps, Integrator scheme) {
    const double before = energy();
    integrate<test::Backend>(
        gauge, momenta, length,
        {{[&](auto& p, double h, const auto& u) { quarks.push(p, h, u); }, steps},
         {[&](auto& p, double h, const auto& u) { gauge_force(p, h, u, ensemble.action); }, 2}},
        scheme);
    return energy() - before;
  }
};

}  // namespace

TEST_CASE("rational approximations meet their tolerance with few poles") {
  RandomStream random({1}, 0, 0);
  for (const double power : {-0.75, -0.5, -0.25, 0.125, 0.375}) {
    for (const auto [low, tolerance] :
         {std::array{4e-10, 1e-10}, {1e-4, 1e-5}, {0.16, 1e-12}, {60, 1e-10}}) {
      const Rational r = approximate_power(power, {low, 64}, tolerance);
      double worst = 0;
      for (int i = 0; i < 500; ++i) {
        const double x = low * std::pow(64 / low, random.uniform4()[0]);
        worst = std::max(worst, std::fabs(r(x) / std::pow(x, power) - 1));
      }
      CHECK(worst <= 1.01 * tolerance);
      // The best approximation's error falls by exp(-2π² / log(16 high / low)) with each pole.
      CHECK(r.poles.size() <= 1 + std::log(4 / tolerance) * std::log(16 * std::max(64 / low, 2.0)) /
                                      (2 * M_PI * M_PI));
      CHECK(r.poles.front().shift > 0);
    }
  }
  check_error<InvalidArgument>("the power is 1", [] { approximate_power(1, {1, 2}, 1e-5); });
  check_error<InvalidArgument>("low end is 0", [] { approximate_power(0.5, {0, 2}, 1e-5); });
  check_error<InvalidArgument>("but not to 1e-18", [] { approximate_power(0.5, {1, 2}, 1e-18); });
}

TEST_CASE("the determinants multiply to the ensemble's, however they are split") {
  const std::vector<Flavour> flavours{{{0.04}, 1}, {{0.0015}, 2}, {{0.04}, 5}, {{0.44}, 1, {-0.1}}};
  RhmcSettings settings;
  for (const auto& masses : std::vector<std::optional<std::vector<double>>>{
           {}, std::vector<double>{}, {{0.01, 1e-3, 1}}}) {
    settings.preconditioning = masses;
    const auto determinants = split_determinant(flavours, settings);
    for (const double k : {0.0, 1e-4, 0.3, 22.0}) {
      std::array<double, 3> products{1, 1, 1};
      for (const Determinant& d : determinants) {
        const double x = d.epsilon.value == 0 ? k : 2 * k;
        products = {products[0] * std::pow(d.heatbath(x), 2 * d.copies),
                    products[1] / std::pow(d.action(x), d.copies),
                    products[2] / std::pow(d.force(x), d.copies)};
      }
      const double expected =
          std::sqrt(k + 9e-6) * std::pow(k + 0.0064, 1.5) * std::pow(2 * k + 0.7744, 0.25);
      for (int i = 0; i < 3; ++i)
        CHECK(std::fabs(products[i] / expected - 1) < (i < 2 ? 2e-9 : 1e-4));
    }
  }
}

TEST_CASE("pseudofermions have the action that they were drawn with, and its slope for a force") {
  Dynamics dynamics;
  CHECK(std::fabs(dynamics.quarks.action(dynamics.gauge) / dynamics.drawn - 1) < 1e-11);
  test::Momenta force(dynamics.gauge.lattice());
  dynamics.quarks.push(force, 1, dynamics.gauge);
  CHECK(test::slope_error(dynamics.gauge, force,
                          [&](const auto& u) { return dynamics.quarks.action(u); }) < 1e-7);

  // On a free field, the largest eigenvalue is at the momentum π/2 in space and near it in time.
  const test::Operator free(hisq_links(cold_start(test::lattice({4, 4, 4, 2}))), {0});
  const double largest =
      largest_eigenvalue(free.normal(), test::noise(free.lattice(), 1, Sites::even), 60);
  CHECK(std::fabs(largest - 16 * 49.0 / 36) < 1e-9);
}

TEST_CASE("molecular dynamics is reversible, and its error falls at the integrator's order") {
  for (const auto& [scheme, order] :
       {std::pair(Integrator::omelyan, 2), {Integrator::force_gradient, 4}}) {
    Dynamics dynamics;
    const double coarse = dynamics.run(0.2, 2, scheme);
    CHECK(std::fabs(coarse + dynamics.run(-0.2, 2, scheme)) < 1e-10);
    CHECK(test::error_of(dynamics.gauge, naive::table_of(small_field())) < 1e-12);
    CHECK(std::fabs(std::log2(coarse / dynamics.run(0.2, 4, scheme)) - order) < 0.15);
  }
}

TEST_CASE("the mean of exp(-dH) is 1, and a rejected trajectory leaves the field alone") {
  RhmcSettings settings;
  settings.length = 0.5;
  settings.steps = 1;
  settings.integrator = Integrator::omelyan;
  auto start = cold_start(test::lattice({2, 2, 2, 2}));
  Heatbath heatbath({5.5});
  for (int i = 0; i < 5; ++i) heatbath.sweep(start);
  TestRhmc rhmc(std::move(start), Ensemble::hisq(5.8, {0.85}, {{{0.3}, 2}}), settings);
  constexpr int warm_up = 30, count = 200;
  double sum = 0, squares = 0, last = 0;
  int rejected = 0;
  for (int n = -warm_up; n < count; ++n) {
    const Trajectory t = rhmc.run();
    if (n > -warm_up) CHECK((t.plaquette == last) != t.accepted);
    last = t.plaquette;
    if (n < 0) continue;
    rejected += t.accepted ? 0 : 1;
    sum += std::exp(-t.delta_h) / count;
    squares += std::exp(-2 * t.delta_h) / count;
  }
  CHECK((rejected > 5 && rejected < count / 2));
  CHECK(std::fabs(sum - 1) < 3 * std::sqrt((squares - sum * sum) / count));
}

TEST_CASE("light quarks on a level of their own conserve the energy, after a hot start") {
  RhmcSettings settings;
  settings.length = 0.1;
  settings.steps = 1;
  TestRhmc rhmc(hot_start(test::lattice({2, 2, 2, 4}), {1}),
                Ensemble::hisq(5.8, {0.85}, {{{0.05}, 2}, {{0.1}, 1}}), settings);
  REQUIRE(rhmc.determinants().size() == 2);
  CHECK((rhmc.determinants()[0].light() && !rhmc.determinants()[1].light()));
  const Trajectory t = rhmc.run();
  CHECK(std::fabs(t.delta_h) < 1e-3);
  CHECK(t.plaquette > 0.3);
}

TEST_CASE("the steps are tuned towards a good acceptance, and then stay") {
  const auto steps_after = [](int count, double delta_h) {
    Chain chain;
    for (int n = 0; n < count; ++n)
      chain.trajectories.push_back({1, detail::steps_for({}, chain, 1e6), delta_h, true, 0.5});
    return detail::steps_for({}, chain, 1e6);
  };
  const int first = steps_after(0, 0);
  CHECK(steps_after(10, 0.01) < first);
  CHECK(steps_after(3, 5) > 2 * first);
  CHECK(steps_after(40, 0.25) == steps_after(400, 0.25));
  CHECK(steps_after(400, 1e9) <= 6 * first + 3);
}

TEST_CASE("a failed solve or a spectrum out of range is an error that leaves the chain alone") {
  const auto fails = [](const char* words, const std::function<void(RhmcSettings&)>& spoil) {
    RhmcSettings settings = brief_trajectories();
    spoil(settings);
    TestRhmc rhmc(small_field(), small_ensemble(), settings);
    check_error<Error>(words, [&] { rhmc.run(); });
    CHECK(rhmc.chain().trajectories.empty());
    CHECK(test::same_bits(rhmc.gauge(), small_field()));
  };
  fails("max_iterations", [](auto& s) { s.max_iterations = 3; });
  fails("raise spectrum_limit", [](auto& s) { s.spectrum_limit = 1; });
  fails("stop", [](auto& s) {
    s.progress = [](double done) {
      if (done > 0.5) throw Error("stop");
    };
  });

  const auto refused = [](const char* words, const Flavour& flavour,
                          const RhmcSettings& settings = {}) {
    check_error<InvalidArgument>(words,
                                 [&] { TestRhmc(small_field(), {{5.8}, {flavour}}, settings); });
  };
  refused("a mass is 0", {{0}});
  refused("count is 0", {{0.1}, 0});
  refused("epsilon is nan", {{0.1}, 1, {NAN}});
  refused("length is 0", {{0.1}}, {{}, 0});
  refused("steps is 0", {{0.1}}, {{}, 1, 0});
}

TEST_CASE("a resumed chain continues bit for bit, and is refused for other physics") {
  const test::Scratch scratch;
  const std::string folder = scratch / "run";
  const auto resume = [&](const Ensemble& ensemble,
                          const RhmcSettings& settings = brief_trajectories(),
                          const ReadOptions& options = {}) {
    return resume_checkpoint(test::context(), folder, ensemble, settings, options);
  };
  CHECK_FALSE(resume(small_ensemble()));
  TestRhmc rhmc(small_field(), small_ensemble(), brief_trajectories(), {42});
  for (int n = 0; n < 2; ++n) {
    rhmc.run();
    save_checkpoint(folder, rhmc);
  }
  CHECK(test::same_bits(read_gauge(test::context(), folder + "/checkpoint.2.ildg"), rhmc.gauge()));
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == 2);
  const Trajectory third = rhmc.run();

  check_error<FileError>("cannot write", [&] {
    const auto limit = test::full_disk(5000);
    save_checkpoint(folder, rhmc);
  });

  const std::string path = folder + "/checkpoint.txt", text = test::load(path);
  test::save(path, test::with_line_ends(text, "\r\n"));
  auto resumed = resume(small_ensemble());
  if (!resumed) throw Error("no checkpoint was found");
  CHECK(resumed->run().delta_h == third.delta_h);
  CHECK(test::same_bits(resumed->gauge(), rhmc.gauge()));

  const auto flavours = small_ensemble().flavours;
  check_error<InvalidArgument>("beta 5.8, not 5.9",
                               [&] { resume(Ensemble::hisq(5.9, {0.85}, flavours)); });
  check_error<InvalidArgument>("u0", [&] { resume(Ensemble::hisq(5.8, {0.851}, flavours)); });
  check_error<InvalidArgument>("not (2 of mass 0.2)",
                               [&] { resume(Ensemble::hisq(5.8, {0.85}, {flavours[0]})); });
  check_error<InvalidArgument>("seed 1, not 2", [&] { resume(small_ensemble(), {{2}}); });
  check_error<InvalidArgument>("lattice 2x2x2x4",
                               [&] { resume(small_ensemble(), {}, {Extents{4, 2, 2, 2}}); });
  check_error<InvalidArgument>("does not continue", [&] {
    save_checkpoint(folder, TestRhmc(small_field(), small_ensemble()));
  });

  check_error<InvalidArgument>("another chain", [&] {
    const test::Scratch other;
    save_checkpoint(other / "", TestRhmc(small_field(), {{5.8}, {}}));
    save_checkpoint(other / "", TestRhmc(small_field(), {{5.8}, {flavours[0]}}));
  });

  const auto damaged = [&](const char* words, const std::string& bytes) {
    test::save(path, bytes);
    check_error<FileError>(words, [&] { resume(small_ensemble()); });
  };
  damaged("not a checkpoint", "");
  damaged("version 2", "stapler-rhmc-checkpoint 2\n");
  damaged("it ends", text.substr(0, text.rfind("trajectory")));
  damaged("wrong checksum", std::string(text).replace(text.find("42"), 2, "43"));
  write_gauge(folder + "/checkpoint.2.ildg", small_field());
  damaged("not the field", text);
}

TEST_CASE("a checkpoint keeps the bits of links with rounding errors, and clears what kills left") {
  const test::Scratch scratch;
  naive::Table drifted = naive::table_of(small_field());
  for (double& real : drifted.reals) real *= 1 + 1e-13;
  test::Gauge gauge = small_field();
  detail::copy_links(gauge.lattice(), gauge.view(),
                     test::field_of<double, General>(drifted).view());
  TestRhmc rhmc(std::move(gauge), {{5.8}, {}});
  save_checkpoint(scratch / "", rhmc);
  const auto resumed = resume_checkpoint(test::context(), scratch / "", rhmc.ensemble());
  CHECK((resumed && naive::table_of(resumed->gauge()).reals == drifted.reals));

  rhmc.run();
  rhmc.run();
  for (const char* name :
       {"checkpoint.1.ildg", ".stapler-1-2.tmp", "checkpoint.mine.ildg", "lat.1"})
    test::save(scratch / name, "");
  save_checkpoint(scratch / "", rhmc);
  CHECK(scratch.files() == 4);

  std::filesystem::remove(scratch / "checkpoint.txt");
  rhmc.run();
  check_error<FileError>("checkpoint.2.ildg but no checkpoint.txt",
                         [&] { save_checkpoint(scratch / "", rhmc); });
}

TEST_CASE("a checkpoint of version 1 opens, as it is and as editors leave it") {
  const test::Scratch scratch;
  const std::string text =
      "stapler-rhmc-checkpoint 1\nextents 2 2 2 4\nseed 7 42\ngauge-action 5.5 1 0 0\n"
      "flavour 0.2 2 -0.01\ntrajectory 1 5 12.5 0 1\ncrc32 1362112660\n";
  write_gauge(scratch / "checkpoint.1.ildg", cold_start(test::lattice({2, 2, 2, 4})));
  for (const std::string& variant :
       {text, "\xef\xbb\xbf" + test::with_line_ends(text, "\r\n"),
        test::with_line_ends(text, " \t\r\n\n"), text.substr(0, text.size() - 1)}) {
    test::save(scratch / "checkpoint.txt", variant);
    const auto rhmc =
        resume_checkpoint(test::context(), scratch / "", {{5.5}, {{{0.2}, 2, {-0.01}}}}, {{7}});
    if (!rhmc) throw Error("no checkpoint was found");
    const Trajectory& t = rhmc->chain().trajectories.at(0);
    CHECK((rhmc->chain().origin == 42 && t.length == 1 && t.steps == 5 && t.delta_h == 12.5 &&
           !t.accepted));
    save_checkpoint(scratch / "", *rhmc);
    CHECK(test::load(scratch / "checkpoint.txt") == text);
  }
}

TEST_CASE("a checkpoint that is too long, foreign or impossible is refused in little memory") {
  const test::Scratch scratch;
  const auto& context = test::context();
  const auto refused = [&](const char* words, const std::string& start, std::uint64_t size = 0) {
    test::save(scratch / "checkpoint.txt", start);
    if (size > 0) std::filesystem::resize_file(scratch / "checkpoint.txt", size);
    check_error<FileError>(words, [&] {
      const test::SmallBudget budget;
      resume_checkpoint(context, scratch / "", {{5.5}, {}});
    });
  };
  refused("over 268435456 bytes", "stapler-rhmc-checkpoint 1\n", (1 << 28) + 1);
  refused("not a checkpoint", "", 1 << 28);
  refused("UTF-16", std::string("\xff\xfes\0t\0", 6));
  for (const Trajectory& t : {Trajectory{-1, 5, 0, true, 1},
                              {NAN, 5, 0, true, 1},
                              {1, 0, 0, true, 1},
                              {1, -5, 0, true, 1},
                              {1, 5, NAN, true, 1}}) {
    refused("trajectory 1 is impossible",
            detail::CheckpointText{{2, 2, 2, 4}, {{5.5}, {}}, {}, {0, {t}}}.text());
  }
}

TEST_CASE("of two runs in one folder, the second waits for the first and is then refused") {
  const test::Scratch scratch;
  const TestRhmc behind(small_field(), {{5.8}, {}});
  const detail::CheckpointText ahead{
      {2, 2, 2, 4}, behind.ensemble(), {}, {0, {Trajectory{1, 5, 0, true, 1}}}};
  std::future<void> second;
  {
    detail::CheckpointFolder first(scratch / "");
    const auto change = first.prepare(ahead);
    second = std::async(std::launch::async, [&] { save_checkpoint(scratch / "", behind); });
    // However slow the machine, it cannot be done while the folder is held.
    CHECK(second.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
    CHECK(scratch.files() == 0);
    first.commit(change);
  }
  check_error<InvalidArgument>("1 trajectories that this chain does not continue",
                               [&] { second.get(); });
  CHECK(test::load(scratch / "checkpoint.txt") == ahead.text());
}

TEST_CASE("all ranks save and resume one checkpoint, and are refused together", "[ranks]") {
  using namespace ranks_test;
  const SharedScratch scratch;
  const auto lattice = split({2, 2, 4, 4});
  const Ensemble ensemble{{5.8}, {}};
  TestRhmc rhmc(warm_start(lattice, {1}), ensemble, brief_trajectories());
  save_checkpoint(scratch / "run", rhmc);
  rhmc.run();
  save_checkpoint(scratch / "run", rhmc);
  const auto resumed = resume_checkpoint(shared(), scratch / "run", ensemble);
  CHECK((resumed && test::same_bits(resumed->gauge(), rhmc.gauge())));
  check_error<InvalidArgument>("does not continue", [&] {
    save_checkpoint(scratch / "run", TestRhmc(warm_start(lattice, {1}), ensemble));
  });
  if (size() == 1) return;
  check_error<FileError>("not shared by all ranks", [&] {
    resume_checkpoint(shared(), scratch / (last_rank() ? "none" : "run"), ensemble);
  });
}

TEST_CASE("a trajectory does not depend on the grid", "[ranks]") {
  using namespace ranks_test;
  const Extents extents{2, 2, 8, 8};
  RhmcSettings settings = Dynamics::precise();
  settings.length = 0.1;
  settings.steps = 1;
  const Ensemble ensemble = Ensemble::hisq(5.8, {0.85}, {{{0.5}, 2}});
  const auto run = [&](const Lattice<test::Backend>& lattice) {
    return TestRhmc(warm_start(lattice, {1}), ensemble, settings).run();
  };
  const Trajectory alone = run(test::lattice(extents)), shared = run(split(extents, {{}, 8}));
  CHECK(std::fabs(shared.delta_h - alone.delta_h) < 1e-9);
  CHECK(std::fabs(shared.plaquette - alone.plaquette) < 1e-12);
}
