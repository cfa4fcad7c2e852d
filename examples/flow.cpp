// Gradient flow: the energy density, the topological charge, and the scales t0 and w0.
#include "support/choices.hpp"
#include "support/plot.hpp"

namespace {

struct Job {
  std::string gauge, out, plot;
  stapler::FlowSettings flow;
  stapler::ReadOptions reading;
  stapler::WriteOptions writing;
};

void plot(const Job& job, const std::vector<stapler::FlowRow>& rows) {
  std::vector<driver::Panel> panels{{"t", "t² E", {}}, {"t", "topological charge", {}}};
  for (const stapler::FlowRow& row : rows) {
    panels[0].values.push_back(row.t * row.t * row.energy());
    panels[1].values.push_back(row.charge);
  }
  for (driver::Panel& panel : panels) {
    panel.step = job.flow.step;
    panel.last = job.flow.time;
  }
  driver::write_plot(
      job.plot, "Gradient flow of " + std::filesystem::path(job.gauge).filename().string(), panels);
}

template <class Backend>
void run(const driver::Program& program, const stapler::Context<Backend>& context, Job& job) {
  auto input = stapler::read_links<double, stapler::SU3>(context, job.gauge, job.reading);
  driver::Record record = driver::describe(context, driver::describe_input(input, job.gauge));
  const driver::Stopwatch clock;
  job.flow.progress = [&](const stapler::FlowRow& row) {
    driver::show_progress(stapler::detail::concat("t = ", row.t,
                                                  ", t² E = ", row.t * row.t * row.energy(),
                                                  clock.left(row.t / job.flow.time)));
  };
  const std::vector<stapler::FlowRow> rows = stapler::gradient_flow(input.links, job.flow);
  record.emplace_back("seconds", clock.seconds());
  if (const auto t0 = stapler::scale_t0(rows)) record.emplace_back("t0", *t0);
  if (const auto w0 = stapler::scale_w0(rows)) record.emplace_back("w0", *w0);
  const auto loop = stapler::polyakov_loop(input.links);
  record.insert(record.end(), {{"polyakov_re", loop.re}, {"polyakov_im", loop.im}});

  std::vector<std::vector<double>> table;
  table.reserve(rows.size());
  for (const stapler::FlowRow& row : rows)
    table.push_back({row.t, row.temporal, row.spatial, row.charge});
  if (!job.out.empty()) stapler::write_gauge(job.out, input.links, job.writing);
  program.ranks().together([&] {
    if (!job.plot.empty() && program.ranks().rank() == 0) plot(job, rows);
  });
  program.print_rows(record, {"t", "Et", "Es", "Q"}, table);
}

}  // namespace

int main(int argc, char** argv) {
  using stapler::FlowAction;
  driver::Program program("flow",
                          "Measures E(t), the topological charge, t0 and w0 by gradient flow.");
  driver::BackendChoice backend(program);
  Job job;
  program.option("--gauge", job.gauge, "The gauge file");
  program.choice("--action", job.flow.action,
                 {{"wilson", FlowAction::wilson}, {"symanzik", FlowAction::symanzik}},
                 "The action whose gradient is followed");
  program.option("--step", job.flow.step, "Of the third-order Runge-Kutta scheme");
  program.option("--time", job.flow.time, "Where the flow ends, in lattice units");
  program.option("--out", job.out, "Write the flowed field here");
  program.option("--plot", job.plot, "Draw t² E and the charge in this SVG file");
  driver::add_read_options(program, job.reading);
  driver::add_double_only(program);
  driver::add_format_option(program, job.writing);

  return program.run(argc, argv, [&] {
    driver::refuse_if(job.gauge.empty(), "name the field to flow with --gauge");
    driver::require_different_files({job.gauge, job.out, job.plot});
    if (!job.out.empty()) stapler::require_writable(job.out, job.writing, program.ranks());
    if (!job.plot.empty()) driver::require_plottable(job.plot, program.ranks());
    backend.visit([&](const auto& context) { run(program, context, job); });
  });
}
