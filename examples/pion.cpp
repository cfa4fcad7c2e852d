// From a gauge field to the pion: links, the propagators from a point, and their correlator.
#include <iostream>

#include "stapler/multigrid.hpp"
#include "support/choices.hpp"
#include "support/plot.hpp"

namespace {

using stapler::Precision;

enum class Action { hisq, asqtad, staggered, wilson, clover };
enum class Solver { automatic, cg, bicgstab, gcr, multigrid };

std::vector<std::pair<std::string, Action>> actions() {
  return {{"hisq", Action::hisq},
          {"asqtad", Action::asqtad},
          {"staggered", Action::staggered},
          {"wilson", Action::wilson},
          {"clover", Action::clover}};
}

struct Job {
  std::string gauge, plot;
  Action action = Action::hisq;
  Solver solver = Solver::automatic;
  stapler::Mass mass{0.05};
  stapler::Kappa kappa{0.12};
  double csw = 1;
  stapler::Tadpole u0;
  stapler::NaikEpsilon epsilon;
  std::optional<stapler::Coordinates> source;
  stapler::Seed seed;
  stapler::ReadOptions reading;
  stapler::DiracOptions dirac;
  stapler::SolveSettings solving;
  stapler::MultigridOptions multigrid;
  std::optional<stapler::Extents> block;
  bool verbose = false;
  Precision precision = Precision::full;
  double slice_tolerance = solving.slice_tolerance.value_or(0);
  double heavy_quark_tolerance = 0;

  std::string name() const { return actions()[static_cast<int>(action)].first; }
  bool wilson() const { return action == Action::wilson || action == Action::clover; }
};

template <class Backend>
stapler::StaggeredSolver<Backend> staggered_solver(const stapler::GaugeField<Backend>& gauge,
                                                   const Job& job, driver::Record& /*record*/) {
  if (job.action == Action::hisq)
    return {stapler::hisq_links(gauge, job.epsilon), job.mass, job.dirac};
  if (job.action == Action::asqtad)
    return {stapler::asqtad_links(gauge, job.u0), job.mass, job.dirac};
  return {gauge, job.mass, job.dirac};
}

template <class Backend>
stapler::WilsonSolver<Backend> wilson_solver(const stapler::GaugeField<Backend>& gauge,
                                             const Job& job, driver::Record& record) {
  const stapler::WilsonOperator op(gauge, job.kappa, {job.csw, job.u0}, job.dirac);
  if (job.solver == Solver::cg) return {op, stapler::cgnr};
  if (job.solver == Solver::bicgstab) return {op, stapler::bicgstab};
  if (job.solver == Solver::gcr) return {op, stapler::gcr};
  if (job.solver == Solver::automatic && !stapler::multigrid_pays(op, 12))
    return stapler::WilsonSolver(op);
  driver::show_progress("setting up multigrid");
  const driver::Stopwatch clock;
  stapler::MultigridSolver solver(op, job.multigrid);
  record.insert(record.end(), {{"multigrid_levels", std::int64_t(solver.choices().levels.size())},
                               {"setup_seconds", clock.seconds()}});
  driver::show_progress("");
  if (job.verbose && gauge.lattice().ranks().rank() == 0)
    std::cerr << to_string(solver.choices()) << '\n';
  return solver;
}

void show(const driver::Program& program, const Job& job, driver::Record record,
          const stapler::Correlator& pion) {
  const std::vector<double> masses = stapler::effective_mass(pion.values);
  const std::string field =
      job.gauge.empty() ? "a random field" : std::filesystem::path(job.gauge).filename().string();
  const char* parameter = job.wilson() ? "kappa" : "mass";
  const double value = job.wilson() ? job.kappa.value : job.mass.value;
  const std::vector<driver::Panel> panels{
      {"t", "C(t)", pion.values, driver::Scale::logarithmic},
      {"t", "effective mass", masses, driver::Scale::linear, 0.5}};
  program.ranks().together([&] {
    if (job.plot.empty() || program.ranks().rank() != 0) return;
    driver::write_plot(job.plot,
                       stapler::detail::concat("Pion, ", job.name(), ", ", parameter, " = ", value,
                                               ", on ", field),
                       panels);
  });
  record.insert(record.end(), {{"action", job.name()}, {parameter, value}});
  if (job.action == Action::clover) record.emplace_back("csw", job.csw);
  record.insert(record.end(), {{"inner_precision", std::string(to_string(pion.report.inner))},
                               {"iterations", std::int64_t{pion.report.iterations()}},
                               {"residual", pion.report.residual()},
                               {"seconds", pion.report.seconds}});
  program.print_series(record, "t", {{"correlator", pion.values}, {"effective_mass", masses}});
}

template <class Backend>
void run(const driver::Program& program, const stapler::Context<Backend>& context, const Job& job) {
  driver::Record record;
  const auto measure = [&](auto solver_for) {
    // The gauge field and its smeared links are gone before the solve.
    const auto solver = [&] {
      const auto input = driver::first_field<stapler::StorageFor<double>>(
          context, job.gauge, job.reading,
          [&](const auto& lattice) { return stapler::warm_start(lattice, job.seed); });
      record = driver::describe_input(input, job.gauge);
      record.emplace_back("plaquette", stapler::plaquette(input.links).mean());
      return solver_for(input.links, job, record);
    }();
    return stapler::pion_correlator(solver, job.source.value_or(stapler::Coordinates{}),
                                    job.solving);
  };
  const auto pion =
      job.wilson() ? measure(wilson_solver<Backend>) : measure(staggered_solver<Backend>);
  show(program, job, driver::describe(context, record), pion);
}

/// Refuses flags that would be ignored, and a plot that cannot be written, before any work.
void complete(const driver::Program& program, Job& job) {
  driver::refuse_if(
      job.u0.value != 1 && job.action != Action::asqtad && job.action != Action::clover,
      "--u0 is for --action asqtad and clover");
  driver::refuse_if(program.given("--mass") && job.wilson(),
                    "--action wilson and clover take --kappa, not --mass");
  driver::refuse_if(program.given("--kappa") && !job.wilson(),
                    "--kappa is for --action wilson and clover");
  driver::refuse_if(program.given("--csw") && job.csw != 0 && job.action != Action::clover,
                    "--csw is for --action clover");
  if (job.action != Action::clover) job.csw = 0;
  driver::refuse_if(job.solver > Solver::cg && !job.wilson(), "staggered quarks take --solver cg");
  driver::refuse_if((job.block || job.multigrid.levels) && job.solver != Solver::multigrid,
                    "--mg-block and --mg-levels are for --solver multigrid");
  if (job.block) job.multigrid.blocks = {*job.block};
  driver::refuse_if(job.epsilon.value != 0 && job.action != Action::hisq,
                    "--naik-epsilon is for --action hisq");
  driver::refuse_if(program.given("--seed") && !job.gauge.empty(),
                    "--seed is for the random field, not for --gauge");
  driver::refuse_if(job.solving.inner > job.precision, "--prec-sloppy is higher than --prec");
  if (!job.solving.inner && job.precision != Precision::full) job.solving.inner = job.precision;
  const auto unless_zero = [](double value) {
    return value == 0 ? std::nullopt : std::optional(value);
  };
  job.solving.slice_tolerance = unless_zero(job.slice_tolerance);
  job.solving.heavy_quark_tolerance = unless_zero(job.heavy_quark_tolerance);
  job.solving.progress = [](int iterations, double residual) {
    driver::show_progress(
        stapler::detail::concat("iteration ", iterations, ", residual ", residual));
  };
  driver::require_different_files({job.gauge, job.plot});
  if (!job.plot.empty()) driver::require_plottable(job.plot, program.ranks());
}

}  // namespace

int main(int argc, char** argv) {
  using stapler::Compression;
  driver::Program program("pion", "Computes the pion correlator from a point source.");
  driver::BackendChoice backend(program);
  Job job;
  program.option("--gauge", job.gauge,
                 "The gauge file; without it, a random field of --dim or 8^4");
  driver::add_read_options(program, job.reading, driver::Halos::own_option);
  program.option("--seed", job.seed.value, "Of the random field");
  program.choice("--action", job.action, actions(), "The quark action");
  program.option("--mass", job.mass.value, "m in the staggered M = 2m + D, as in MILC");
  program.option("--kappa", job.kappa.value, "The hopping parameter of Wilson and clover quarks");
  program.option("--csw", job.csw, "The clover coefficient, which is divided by u0^3");
  program.option("--u0", job.u0.value, "The tadpole factor of asqtad and clover");
  program.option("--naik-epsilon", job.epsilon.value, "HISQ's correction for heavy quarks");
  program.option("--source", job.source, "The source's site; by default the origin");
  program.choice("--solver", job.solver,
                 {{"auto", Solver::automatic},
                  {"cg", Solver::cg},
                  {"bicgstab", Solver::bicgstab},
                  {"gcr", Solver::gcr},
                  {"multigrid", Solver::multigrid}},
                 "auto is cg for staggered quarks, and bicgstab or multigrid for Wilson ones");
  program.option("--mg-block", job.block, "Multigrid's first blocks; chosen if absent");
  program.option("--mg-levels", job.multigrid.levels, "Multigrid's levels; chosen if absent");
  program.flag("--verbose", job.verbose, "Print multigrid's choices on stderr");
  program.option("--tol", job.solving.tolerance, "|b - M x| / |b|, in double");
  program.option("--slice-tol", job.slice_tolerance,
                 "The relative error of each time slice; 0 for no such rule");
  program.option("--heavy-quark-tol", job.heavy_quark_tolerance,
                 "The heavy-quark residual; 0 for no such rule");
  program.option("--max-iterations", job.solving.max_iterations, "For each source");
  program.choice("--prec", job.precision, driver::precisions(),
                 "The highest precision of the iterations; the result is checked in double");
  driver::add_iteration_options(program, job.solving);
  program.choice(
      "--recon", job.dirac.compression, {{"18", Compression::none}, {"12", Compression::automatic}},
      "18 stores whole links; 12 lets the operator store unitary ones in 8 or 9 numbers");
  program.option("--plot", job.plot, "Draw the correlator and the effective mass in this SVG file");

  return program.run(argc, argv, [&] {
    complete(program, job);
    backend.visit([&](const auto& context) { run(program, context, job); });
  });
}
