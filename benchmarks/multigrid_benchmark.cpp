// Times the coarse operator on random fields, and checks it against a dense product.
#include "coarse_cases.hpp"

namespace {

using bench::CoarseTest;
using stapler::Precision;

struct Job {
  CoarseTest test = CoarseTest::dslash;
  Precision precision = Precision::full;
  std::vector<int> colours{24, 32};
  std::optional<stapler::Extents> extents;
  stapler::Decomposition decomposition;
  int sources = 1, calls = 0;
};

template <int Nc, class Backend>
bench::Outcome measure(const bench::Harness<Backend>& h, const Job& job) {
  if (job.precision == Precision::half)
    return bench::coarse<Nc, stapler::Half>(h, job.test, job.sources);
  if (job.precision == Precision::single) return bench::coarse<Nc, float>(h, job.test, job.sources);
  return bench::coarse<Nc, double>(h, job.test, job.sources);
}

template <class Backend>
void run(const driver::Program& program, const stapler::Context<Backend>& context, const Job& job) {
  const stapler::Lattice lattice(context, job.extents.value_or(stapler::Extents{8, 8, 8, 8}),
                                 job.decomposition);
  const bench::Harness<Backend> harness(stapler::cold_start<double>(lattice), job.calls);
  const auto volume = static_cast<double>(lattice.volume());
  std::vector<driver::Record> rows;
  for (const int colours : job.colours) {
    driver::show_progress(stapler::detail::concat("Nc = ", colours));
    const bench::Outcome outcome =
        colours == 24 ? measure<24>(harness, job) : measure<32>(harness, job);
    bench::require_right(outcome, stapler::detail::concat("Nc = ", colours), job.decomposition);
    const double ms = outcome.timing.ms;
    rows.push_back({{"ncolor", std::int64_t{colours}},
                    {"ms", ms},
                    {"gflops", 1e-6 * outcome.flops_per_site * volume / ms},
                    {"gbs", 1e-6 * outcome.bytes_per_site * volume / ms},
                    {"error", outcome.error}});
  }
  program.print(driver::describe(context, {{"dims", lattice.extents()},
                                           {"nsrc", std::int64_t{job.sources}},
                                           {"precision", std::string(to_string(job.precision))}}),
                rows);
}

}  // namespace

int main(int argc, char** argv) {
  driver::Program program("multigrid_benchmark",
                          "Times the coarse operator and checks its result.");
  driver::BackendChoice backend(program);
  Job job;
  program.choice(
      "--test", job.test,
      {{"Dslash", CoarseTest::dslash}, {"Mat", CoarseTest::mat}, {"Clover", CoarseTest::clover}},
      "The hops to one parity, all of M, or X on one parity");
  program.choice("--ncolor", job.colours, {{"24", {24}}, {"32", {32}}, {"both", {24, 32}}},
                 "The coarse colours");
  program.option("--nsrc", job.sources, "The number of sources");
  program.choice(
      "--prec", job.precision,
      {{"double", Precision::full}, {"single", Precision::single}, {"half", Precision::half}},
      "Of the matrices; with half, the vectors are in single");
  program.option("--dim", job.extents, "The coarse lattice; 8^4 by default");
  driver::add_grid_options(program, job.decomposition);
  program.option("--niter", job.calls,
                 "Calls in each of the five batches; 0 makes a batch last 20 ms");
  return program.run(argc, argv, [&] {
    driver::refuse_if(job.sources < 1, "--nsrc must be at least 1");
    backend.visit([&](const auto& context) { run(program, context, job); });
  });
}
