// Generates an ensemble with HISQ quarks and the one-loop gauge action.
#include <iostream>

#include "support/choices.hpp"
#include "support/plot.hpp"

namespace {

using stapler::detail::concat;

struct Job {
  double beta = 5.8;
  stapler::Tadpole u0;
  std::vector<double> masses, epsilons, preconditioning;
  std::vector<int> counts;
  int trajectories = 10, every = 1;
  bool cold = false, verbose = false;
  std::string gauge, checkpoint, out, plot;
  stapler::RhmcSettings settings;
  stapler::ReadOptions reading;
  stapler::WriteOptions writing;

  stapler::Ensemble ensemble() const {
    driver::refuse_if(counts.size() != masses.size(),
                      "--flavors needs one value for each of --masses");
    driver::refuse_if(!epsilons.empty() && epsilons.size() != masses.size(),
                      "--naik-epsilons needs one value for each of --masses");
    std::vector<stapler::Flavour> flavours(masses.size());
    for (std::size_t i = 0; i < masses.size(); ++i)
      flavours[i] = {{masses[i]}, counts[i], {epsilons.empty() ? 0 : epsilons[i]}};
    return stapler::Ensemble::hisq(beta, u0, flavours);
  }

  /// Throws if a field that is to be kept after so many trajectories would replace a file.
  void require_new_files(std::int64_t after, const stapler::Ranks& ranks) const {
    if (out.empty()) return;
    const std::int64_t last = std::min<std::int64_t>(trajectories, after + 100'000LL * every);
    ranks.together([&] {
      for (auto n = (after / every + 1) * every; n <= last && ranks.rank() == 0; n += every) {
        if (std::filesystem::exists(concat(out, '.', n)))
          throw stapler::FileError(concat(out, '.', n, " exists already: give --out another name"));
      }
    });
  }
};

/// From the checkpoint if there is one, and else from the file, or from a hot or a cold start.
template <class Backend>
stapler::Rhmc<Backend> first_chain(const stapler::Context<Backend>& context, const Job& job) {
  if (!job.checkpoint.empty()) {
    auto resumed = stapler::resume_checkpoint(context, job.checkpoint, job.ensemble(), job.settings,
                                              job.reading);
    if (resumed) {
      if (!job.gauge.empty() && stapler::read_links(context, job.gauge, job.reading).info.digest !=
                                    resumed->chain().origin)
        throw stapler::InvalidArgument(
            concat(job.checkpoint, ": the checkpoint's chain did not start from ", job.gauge));
      // A run may have been killed between keeping a field and saving its checkpoint.
      job.require_new_files(static_cast<std::int64_t>(resumed->chain().trajectories.size()) + 1,
                            context.ranks());
      return std::move(*resumed);
    }
  }
  job.require_new_files(0, context.ranks());
  auto input = driver::first_field<stapler::StorageFor<double>>(
      context, job.gauge, job.reading, [&](const auto& lattice) {
        return job.cold ? stapler::cold_start(lattice)
                        : stapler::hot_start(lattice, job.settings.seed);
      });
  return {std::move(input.links), job.ensemble(), job.settings, {input.info.digest}};
}

void show(const driver::Program& program, const Job& job, driver::Record record,
          const std::vector<stapler::Trajectory>& all) {
  std::vector<double> plaquettes, delta_h;
  std::vector<std::int64_t> steps;
  std::vector<bool> accepted;
  for (const stapler::Trajectory& t : all) {
    plaquettes.push_back(t.plaquette);
    delta_h.push_back(t.delta_h);
    steps.push_back(t.steps);
    accepted.push_back(t.accepted);
  }
  program.ranks().together([&] {
    if (job.plot.empty() || program.ranks().rank() != 0) return;
    driver::write_plot(job.plot, concat("RHMC at beta = ", job.beta),
                       {{"trajectory", "plaquette", plaquettes, driver::Scale::linear, 1},
                        {"trajectory", "ΔH", delta_h, driver::Scale::linear, 1}});
  });
  const auto taken = static_cast<double>(std::ranges::count(accepted, true));
  if (!all.empty()) record.emplace_back("acceptance", taken / static_cast<double>(all.size()));
  program.print_series(
      record, "trajectory",
      {{"plaquette", plaquettes}, {"delta_h", delta_h}, {"accepted", accepted}, {"steps", steps}},
      1);
}

template <class Backend>
void run(const driver::Program& program, const stapler::Context<Backend>& context, Job& job) {
  std::function<void(double)> progress;
  job.settings.progress = [&](double fraction) { progress(fraction); };
  auto rhmc = first_chain(context, job);
  const auto& done = rhmc.chain().trajectories;
  const auto count = [&] { return static_cast<int>(done.size()); };
  const int first = count();
  const driver::Stopwatch clock;
  progress = [&](double fraction) {
    driver::show_progress(concat(
        "trajectory ", count() + 1, " of ", job.trajectories,
        done.empty() ? ""
                     : concat(", plaquette ", done.back().plaquette, ", dH ", done.back().delta_h),
        clock.left((count() - first + fraction) / (job.trajectories - first))));
  };

  // A folder that cannot be written is found before any work.
  if (!job.checkpoint.empty() && first < job.trajectories)
    stapler::save_checkpoint(job.checkpoint, rhmc);
  int rejected = 0;
  while (count() < job.trajectories) {
    const stapler::Trajectory t = rhmc.run();
    if (!job.out.empty() && count() % job.every == 0)
      stapler::write_gauge(concat(job.out, '.', count()), rhmc.gauge(), job.writing);
    if (!job.checkpoint.empty()) stapler::save_checkpoint(job.checkpoint, rhmc);
    if (job.verbose && program.ranks().rank() == 0) {
      driver::show_progress("");
      std::cerr << concat("trajectory ", count(), ": ", to_string(t), '\n');
    }
    rejected = t.accepted ? 0 : rejected + 1;
    if (rejected == 30) {
      throw stapler::Error(
          concat("30 trajectories in a row were rejected, the last with dH = ", t.delta_h, " in ",
                 t.steps, " steps: give more --steps, or check --beta and --u0"));
    }
  }
  const auto& lattice = rhmc.gauge().lattice();
  show(program, job,
       driver::describe(context, {{"dims", lattice.extents()},
                                  {"grid", lattice.placement().grid},
                                  {"beta", job.beta},
                                  {"resumed_at", std::int64_t{first}},
                                  {"seconds", clock.seconds()}}),
       done);
}

}  // namespace

int main(int argc, char** argv) {
  using stapler::Integrator;
  driver::Program program(
      "rhmc", "Generates gauge fields with HISQ quarks by rational hybrid Monte Carlo.");
  driver::BackendChoice backend(program);
  Job job;
  stapler::RhmcSettings& settings = job.settings;
  program.option("--beta", job.beta, "The coupling, 10/g^2, as in MILC");
  program.option("--u0", job.u0.value, "The tadpole factor of the gauge action");
  program.option("--masses", job.masses, "The quarks' masses; without any, the field is quenched");
  program.option("--flavors", job.counts, "For each mass, its number of flavours");
  program.option("--naik-epsilons", job.epsilons, "For each mass; 0 if absent");
  program.option("--trajectories", job.trajectories,
                 "Run until the chain has so many, with those of its checkpoint");
  program.option("--steps", settings.steps, "In a trajectory; tuned if absent");
  program.option("--tuning", settings.tuning,
                 "So many first trajectories tune the steps; discard them");
  program.option("--heavy-steps", settings.heavy_steps,
                 "Of the other quark forces, in each half step of the light ones");
  program.option("--gauge-steps", settings.gauge_steps, "Of the gauge force, in each half step");
  program.option("--length", settings.length, "Of a trajectory, in MILC's units");
  program.choice("--integrator", settings.integrator,
                 {{"force-gradient", Integrator::force_gradient}, {"omelyan", Integrator::omelyan}},
                 "Of fourth or of second order");
  program.option("--preconditioning", job.preconditioning,
                 "Masses at which the determinant is split; chosen if absent, and none with 0");
  program.option("--force-tol", settings.force_tolerance, "Of the solves in the force");
  program.option("--tol", settings.action_tolerance, "Of the heatbath and the Metropolis step");
  program.option("--max-iterations", settings.max_iterations, "For each solve");
  program.option("--spectrum-limit", settings.spectrum_limit,
                 "The largest eigenvalue of -D^2 that the approximations cover");
  program.option("--seed", settings.seed.value, "The same seed gives the same chain");
  program.choice("--start", job.cold, {{"hot", false}, {"cold", true}},
                 "Random or unit links, on 8^4 unless --dim is given");
  program.option("--gauge", job.gauge, "Start from this file");
  program.option("--checkpoint", job.checkpoint,
                 "Save each trajectory in this folder, and resume from it if it has one");
  program.option("--out", job.out,
                 "Keep fields in files of this name, with a dot and the trajectory's number");
  program.option("--every", job.every, "Keep the field of every so many trajectories");
  program.option("--plot", job.plot, "Draw the plaquette and dH in this SVG file");
  program.flag("--verbose", job.verbose, "Print a line for each trajectory on stderr");
  driver::add_read_options(program, job.reading, driver::Halos::own_option);
  driver::add_double_only(program);
  driver::add_iteration_options(program, settings);
  driver::add_format_option(program, job.writing);

  return program.run(argc, argv, [&] {
    driver::refuse_if(program.given("--gauge") && program.given("--start"),
                      "give --gauge or --start, not both");
    driver::refuse_if(job.every < 1, "--every must be 1 or more");
    driver::refuse_if(job.out.empty() && (program.given("--every") || program.given("--format")),
                      "--every and --format are for --out");
    if (program.given("--preconditioning"))
      settings.preconditioning =
          job.preconditioning == std::vector{0.0} ? std::vector<double>{} : job.preconditioning;
    driver::require_different_files({job.gauge, job.plot});
    std::error_code reported_later;
    if (!job.checkpoint.empty())
      std::filesystem::create_directories(job.checkpoint, reported_later);
    if (!job.out.empty())
      stapler::require_writable(concat(job.out, '.', job.every), job.writing, program.ranks());
    if (!job.plot.empty()) driver::require_plottable(job.plot, program.ranks());
    backend.visit([&](const auto& context) { run(program, context, job); });
  });
}
