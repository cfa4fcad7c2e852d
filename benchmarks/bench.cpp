// Times the library, checks each result, and compares with QUDA where its time is known.
#include "baseline.hpp"
#include "coarse_cases.hpp"
#include "dynamics_cases.hpp"
#include "link_cases.hpp"
#include "multigrid_cases.hpp"
#include "staggered_cases.hpp"
#include "wilson_cases.hpp"

namespace {

using stapler::Extents;

struct Job {
  std::vector<std::string> prefixes;
  std::optional<Extents> extents;
  stapler::Decomposition decomposition;
  int calls = 0;
  std::vector<int> sources;
  std::optional<int> sweeps;
  std::string gauge;

  bool selects(const std::string& name) const {
    return prefixes.empty() || std::ranges::any_of(prefixes, [&](const std::string& prefix) {
             return name.starts_with(prefix);
           });
  }

  /// With --nsrc a case of twelve sources runs with each count instead, under the name for that.
  std::vector<std::pair<std::string, std::optional<int>>> variants(const std::string& name) const {
    const std::size_t end = name.find(".rhs12");
    if (sources.empty() || end == std::string::npos) return {{name, std::nullopt}};
    std::vector<std::pair<std::string, std::optional<int>>> all;
    all.reserve(sources.size());
    for (const int count : sources)
      all.emplace_back(name.substr(0, end) + ".rhs" + std::to_string(count),
                       stapler::detail::within(count, 1, 1024, "--nsrc"));
    return all;
  }
};

Extents hypercube(int n) { return {{n, n, n, n}}; }

const bench::Baseline* baseline(const std::string& name, const Extents& extents) {
  for (const auto& row : bench::baselines) {
    if (row.name == name && hypercube(row.extent) == extents) return &row;
  }
  return nullptr;
}

/// Without --dim a case runs at the sizes of its baselines. One that has none runs when it is
/// named.
template <class Case>
bool runs_at(const Case& which, const Extents& extents, const Job& job) {
  if (!job.selects(which.name)) return false;
  // Coarse matrices would not fit on the lattices of the other cases, and trajectories take long.
  if (job.prefixes.empty() &&
      ((job.extents && which.name.starts_with("coarse")) || which.name == "trajectory"))
    return false;
  if (job.extents) return !which.needs_even_extents || all_even(extents);
  const auto named = [&](const bench::Baseline& row) { return row.name == which.name; };
  if (std::ranges::any_of(bench::baselines, named)) return baseline(which.name, extents) != nullptr;
  return !job.prefixes.empty() && extents == hypercube(which.extent);
}

driver::Record row(const std::string& name, const Extents& extents, const bench::Outcome& outcome,
                   double copy_gbs, int ranks) {
  const auto volume = static_cast<double>(product(extents));
  const double ms = outcome.timing.ms;
  driver::Record record{
      {"case", name},
      {"dims", extents},
      {"ms", ms},
      {"first_ms", outcome.timing.first_ms},
      {"error", outcome.error},
      {"iterations", std::int64_t{outcome.iterations}},
      {"bytes", outcome.bytes_per_site * volume},
      {"flops", outcome.flops_per_site * volume},
      {"of_copy", outcome.bytes_per_site * volume * 1e-6 / ms / copy_gbs / ranks},
      {"peak_bytes", static_cast<std::int64_t>(outcome.timing.peak_bytes)},
      {"per_site", static_cast<double>(outcome.timing.peak_bytes) * ranks / volume},
      {"halo_bytes", static_cast<std::int64_t>(outcome.timing.halo_bytes)}};
  if (const auto* known = baseline(name, extents); known && outcome.timing.halo_bytes == 0) {
    record.insert(record.end(), {{"target_ms", known->target_ms},
                                 {"quda_ms", known->quda_ms},
                                 {"vs_quda", known->quda_ms / ms}});
  }
  record.insert(record.end(), outcome.more.begin(), outcome.more.end());
  return record;
}

template <class Backend>
stapler::GaugeField<Backend> field(const stapler::Context<Backend>& context, const Extents& extents,
                                   const Job& job) {
  if (!job.gauge.empty())
    return stapler::read_gauge(context, job.gauge, {extents, {}, {}, job.decomposition});
  auto gauge = stapler::cold_start<double>(stapler::Lattice(context, extents, job.decomposition));
  stapler::Heatbath heatbath({6.0});
  for (int i = 0; i < job.sweeps.value_or(Backend::shares_host_memory ? 20 : 600); ++i)
    heatbath.sweep(gauge);
  return gauge;
}

template <class Backend>
void run(const driver::Program& program, const stapler::Context<Backend>& context, const Job& job) {
  driver::refuse_if(!job.gauge.empty() && !job.extents, "--gauge needs --dim");
  auto cases = bench::link_cases<Backend>();
  for (const auto& more : {bench::staggered_cases<Backend>(), bench::wilson_cases<Backend>(),
                           bench::coarse_cases<Backend>(), bench::multigrid_cases<Backend>(),
                           bench::dynamics_cases<Backend>()})
    cases.insert(cases.end(), more.begin(), more.end());
  for (const std::string& prefix : job.prefixes) {
    const auto matches = [&](const auto& which) { return which.name.starts_with(prefix); };
    if (std::ranges::any_of(cases, matches)) continue;
    std::string names;
    for (const auto& which : cases) names += ' ' + which.name;
    throw stapler::InvalidArgument(
        stapler::detail::concat("no case begins with ", prefix, "; there are", names));
  }

  const double copy_gbs = 1e-9 * stapler::copy_rate(context);
  std::vector<driver::Record> rows;
  for (const Extents& extents : job.extents ? std::vector{*job.extents}
                                            : std::vector{hypercube(4), hypercube(8), hypercube(16),
                                                          hypercube(24), hypercube(32)}) {
    std::optional<bench::Harness<Backend>> harness;
    for (const auto& which : cases) {
      if (!runs_at(which, extents, job)) continue;
      driver::show_progress(which.name + " on " + to_string(extents));
      if (!harness) harness.emplace(field(context, extents, job), job.calls);
      for (const auto& [name, sources] : job.variants(which.name)) {
        harness->set_sources(sources);
        const bench::Outcome outcome = which.run(*harness);
        bench::require_right(outcome, name + " on " + to_string(extents), job.decomposition);
        rows.push_back(row(name, extents, outcome, copy_gbs, context.ranks().size()));
      }
    }
  }
  if (rows.empty()) throw stapler::InvalidArgument("these cases need even extents");
  program.print(
      driver::describe(context, {{"copy_gbs", copy_gbs},
                                 {"quda", std::string("commit 9521952 on an H100 80GB HBM3")}}),
      rows);
}

}  // namespace

int main(int argc, char** argv) {
  driver::Program program("bench", "Times the library and checks each result.");
  driver::BackendChoice backend(program);
  Job job;
  program.option("--case", job.prefixes, "Run the cases whose names begin with one of these");
  program.option("--dim", job.extents,
                 "Run at this size; by default, at the sizes where QUDA was timed");
  driver::add_grid_options(program, job.decomposition);
  driver::add_method_option(program, job.decomposition);
  program.option("--niter", job.calls,
                 "Calls in each of the five batches; 0 makes a batch last 20 ms");
  program.option("--nsrc", job.sources,
                 "Run the rhs12 cases with each of these counts of sources instead");
  program.option("--sweeps", job.sweeps,
                 "Heatbath sweeps at beta = 6 that make the field; 600 on a GPU, else 20");
  program.option("--gauge", job.gauge, "Take the field from this file, whose extents --dim gives");
  return program.run(
      argc, argv, [&] { backend.visit([&](const auto& context) { run(program, context, job); }); });
}
