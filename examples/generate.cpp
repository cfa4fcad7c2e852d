// Makes a quenched gauge field with the Wilson action.
#include "support/choices.hpp"

namespace {

struct Job {
  stapler::HeatbathSettings chain{6.0};
  int sweeps = 100;
  bool hot = false;
  std::string in, out;
  stapler::ReadOptions reading;
  stapler::WriteOptions writing;
};

template <class Storage, class Backend>
driver::Record generate(const stapler::Context<Backend>& context, const Job& job) {
  auto input = driver::first_field<Storage>(context, job.in, job.reading, [&](const auto& lattice) {
    return job.hot ? stapler::hot_start<Storage>(lattice, job.chain.seed)
                   : stapler::cold_start<Storage>(lattice);
  });
  auto& gauge = input.links;
  // A script that feeds each output back in must not replay the same random numbers.
  stapler::HeatbathSettings chain = job.chain;
  if (chain.sweeps_done == 0) chain.seed.value ^= input.info.digest;
  stapler::Heatbath heatbath(chain);
  std::vector<double> plaquettes;
  const driver::Stopwatch clock;
  for (int sweep = 1; sweep <= job.sweeps; ++sweep) {
    heatbath.sweep(gauge);
    plaquettes.push_back(stapler::plaquette(gauge).mean());
    driver::show_progress("sweep " + std::to_string(sweep) + " of " + std::to_string(job.sweeps) +
                          ", plaquette " + std::to_string(plaquettes.back()) +
                          clock.left(1.0 * sweep / job.sweeps));
  }
  const double seconds = clock.seconds();
  if (!job.out.empty()) stapler::write_gauge(job.out, gauge, job.writing);
  driver::Record record = driver::describe_input(input, job.in);
  record.insert(record.end(),
                {{"beta", chain.beta}, {"seconds", seconds}, {"plaquette", plaquettes}});
  return record;
}

}  // namespace

int main(int argc, char** argv) {
  driver::Program program("generate",
                          "Makes a quenched Wilson gauge field by heatbath and over-relaxation.");
  driver::BackendChoice backend(program);
  driver::StorageChoice storage(program);
  Job job;
  program.option("--beta", job.chain.beta, "The coupling, 6/g^2");
  program.option("--sweeps", job.sweeps,
                 "Each is one heatbath update and the over-relaxation steps");
  program.option("--overrelax", job.chain.overrelaxation_steps, "Over-relaxation steps in a sweep");
  program.option("--seed", job.chain.seed.value, "The same seed gives the same field");
  program.choice("--start", job.hot, {{"cold", false}, {"hot", true}},
                 "Unit or random links, on 8^4 unless --dim is given");
  program.option("--gauge", job.in, "Start from this file");
  program.option("--sweeps-done", job.chain.sweeps_done,
                 "To continue a chain with its seed: the sweeps it has had");
  program.option("--out", job.out, "Write the last field here");
  driver::add_read_options(program, job.reading);
  driver::add_format_option(program, job.writing);

  return program.run(argc, argv, [&] {
    if (program.given("--gauge") && program.given("--start"))
      throw stapler::InvalidArgument("give --gauge or --start, not both");
    driver::require_different_files({job.in, job.out});
    if (program.given("--out")) stapler::require_writable(job.out, job.writing, program.ranks());
    backend.visit([&](const auto& context) {
      storage.visit([&](auto stored) {
        program.print(driver::describe(context, generate<decltype(stored)>(context, job)));
      });
    });
  });
}
