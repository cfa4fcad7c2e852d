// HISQ, asqtad or any other fat and long links of a gauge field.
#include "naive/table.hpp"
#include "support/choices.hpp"

namespace {

using stapler::LinkOrder;
using stapler::PathCoefficients;

enum class Action { hisq, asqtad, fat7 };

struct Job {
  std::string gauge, out_fat, out_long;
  Action action = Action::hisq;
  std::vector<double> given;  // --coeff
  stapler::Tadpole u0;
  stapler::NaikEpsilon epsilon;
  stapler::UnitarizeSettings unitarization;
  std::optional<LinkOrder> host_order;
  std::optional<stapler::Phases> phases;
  stapler::Seed seed;
  bool verify = false;
  stapler::ReadOptions reading;
  stapler::WriteOptions writing;

  bool hisq() const { return given.empty() && action == Action::hisq; }

  /// Of the actions that have one level.
  PathCoefficients coefficients() const {
    if (!given.empty()) return {given[0], given[1], given[2], given[3], given[4], given[5]};
    return action == Action::asqtad ? PathCoefficients::asqtad(u0) : PathCoefficients::fat7();
  }
};

/// The seconds that work() takes. On a GPU a first call, which loads the kernels, is not counted.
template <class Backend, class Work>
auto timed(const stapler::Context<Backend>& context, double& seconds, Work work) {
  if constexpr (!std::is_same_v<Backend, stapler::Cpu>) work();
  context.synchronize();
  const driver::Stopwatch clock;
  auto result = work();
  context.synchronize();
  seconds = clock.seconds();
  return result;
}

template <class Gauge>
auto smear(const Gauge& gauge, const Job& job) {
  using Links = decltype(stapler::hisq_links(gauge));
  if (job.hisq()) return stapler::hisq_links(gauge, job.epsilon, job.unitarization);
  return Links{stapler::improved_links(gauge, job.coefficients()), {}, {}};
}

/// The same, as an application that keeps its links on the host would do it.
template <class Backend, class Storage>
auto smear_host_arrays(const stapler::LinkField<Backend, Storage, stapler::SU3>& gauge,
                       const Job& job, double& seconds) {
  using Real = typename Storage::Real;
  const auto& lattice = gauge.lattice();
  const std::size_t size = std::size_t{18} * lattice.geometry().local_volume();
  stapler::PinnedVector<Backend, Real> memory(12 * size);
  const auto array = [&](int i, stapler::Hops hops) {
    Real* data = memory.data() + i * (4 * size);
    const std::array<Real*, 4> directions{data, data + size, data + 2 * size, data + 3 * size};
    const auto links = job.host_order == LinkOrder::qdp ? stapler::qdp_order(directions)
                                                        : stapler::milc_order(data);
    return links.with_phases(gauge.signs().phases, hops);
  };
  const auto in = array(0, stapler::Hops::one);
  const stapler::ImprovedArrays out{array(1, stapler::Hops::one), array(2, stapler::Hops::three)};

  stapler::export_links(in, gauge);
  const auto report = timed(lattice.context(), seconds, [&] {
    if (job.hisq())
      return stapler::hisq_links<Storage>(lattice, out, in, job.epsilon, job.unitarization);
    stapler::improved_links<Storage>(lattice, out, in, job.coefficients());
    return stapler::UnitarizeReport{};
  });
  using Smeared = stapler::WithCodec<Storage>;
  return stapler::HisqLinks<Backend, Smeared>{{stapler::import_links<Smeared>(lattice, out.fat),
                                               stapler::import_links<Smeared>(lattice, out.naik)},
                                              job.epsilon,
                                              report};
}

/// The larger relative error of the fat and the long links.
double error_against_naive(naive::Table u, const naive::Table& fat, const naive::Table& naik,
                           const Job& job) {
  driver::show_progress("summing every path on the CPU");
  auto c = job.action == Action::asqtad ? naive::asqtad(job.u0.value) : naive::fat7();
  std::ranges::copy(job.given, c.begin());
  if (job.hisq()) {
    u = naive::Table(u.extents, naive::unitarized(naive::fat(std::cref(u), naive::fat7())));
    c = naive::hisq_second_level(job.epsilon.value);
  }
  return std::max(naive::relative_error(fat, naive::fat(std::cref(u), c)),
                  naive::relative_error(naik, naive::naik(std::cref(u), c)));
}

template <class Storage, class Backend>
driver::Record run(const stapler::Context<Backend>& context, const Job& job) {
  auto input = driver::first_field<Storage>(
      context, job.gauge, job.reading,
      [&](const auto& lattice) { return stapler::warm_start<Storage>(lattice, job.seed); });
  auto& gauge = input.links;
  const auto& lattice = gauge.lattice();
  gauge.set_phases(job.phases.value_or(all_even(lattice.extents()) ? stapler::Phases::staggered
                                                                   : stapler::Phases::none));

  double seconds = 0;
  const auto links = job.host_order ? smear_host_arrays(gauge, job, seconds)
                                    : timed(context, seconds, [&] { return smear(gauge, job); });
  const double fat_norm2 = stapler::link_norm2(links.fat);
  const double long_norm2 = stapler::link_norm2(links.naik);
  const double fat_plaquette = -stapler::plaquette(links.fat).mean();  // phases give each loop a -1
  if (!std::isfinite(fat_plaquette + long_norm2))
    throw stapler::InvalidArgument("the coefficients are so large that the links overflow");

  driver::Record record = driver::describe_input(input, job.gauge);
  record.insert(record.end(), {{"plaquette", stapler::plaquette(gauge).mean()},
                               {"fat_norm2", fat_norm2},
                               {"long_norm2", long_norm2},
                               {"fat_plaquette", fat_plaquette},
                               {"svd_count", links.unitarization.svd_count},
                               {"failures", links.unitarization.failures},
                               {"seconds", seconds},
                               {"gflops", (61632 + 1008) * 1e-9 *
                                              static_cast<double>(lattice.volume()) / seconds},
                               {"flop_count", std::string("nominal: 61632 + 1008 a site")}});
  if (job.verify) {
    const double error = error_against_naive(naive::table_of(gauge), naive::table_of(links.fat),
                                             naive::table_of(links.naik), job);
    const bool narrow_halos = lattice.geometry().partitioned() &&
                              lattice.decomposition().precision == stapler::HaloPrecision::single;
    if (!(error <=
          (narrow_halos ? naive::tolerance<float> : naive::tolerance<typename Storage::Real>))) {
      throw stapler::Error(
          stapler::detail::concat("verification failed: the relative error is ", error));
    }
    record.insert(record.end(), {{"verify", std::string("passed")}, {"error", error}});
  }
  if (!job.out_fat.empty()) stapler::write_links(job.out_fat, links.fat, job.writing);
  if (!job.out_long.empty()) stapler::write_links(job.out_long, links.naik, job.writing);
  return record;
}

/// Refuses flags that would be ignored, and outputs that cannot be written, before any work.
void check(const driver::Program& program, const Job& job) {
  using driver::refuse_if;
  refuse_if(program.given("--coeff") && job.given.size() != 6, "--coeff needs six numbers");
  refuse_if(program.given("--coeff") && program.given("--action"),
            "give --action or --coeff, not both");
  refuse_if(job.u0.value != 1 && job.action != Action::asqtad, "--u0 is for --action asqtad");
  refuse_if(job.epsilon.value != 0 && !job.hisq(), "--naik-epsilon is for --action hisq");
  for (const char* flag :
       {"--svd", "--svd-rel-error", "--svd-abs-error", "--max-error", "--degenerate-threshold"}) {
    refuse_if(program.given(flag) && !job.hisq(),
              "the unitarization settings are for --action hisq");
  }
  driver::require_different_files({job.gauge, job.out_fat, job.out_long});
  if (program.given("--out-fat"))
    stapler::require_writable(job.out_fat, job.writing, program.ranks());
  if (program.given("--out-long"))
    stapler::require_writable(job.out_long, job.writing, program.ranks());
}

}  // namespace

int main(int argc, char** argv) {
  using stapler::Svd;
  driver::Program program("fat_links", "Computes fat and long links.");
  driver::BackendChoice backend(program);
  driver::StorageChoice storage(program);
  Job job;
  auto& settings = job.unitarization;
  program.option("--gauge", job.gauge,
                 "The gauge file; without it, a random field of --dim or 8^4");
  driver::add_read_options(program, job.reading);
  driver::add_method_option(program, job.reading.decomposition);
  program.option("--seed", job.seed.value, "Of the random field");
  program.choice("--action", job.action,
                 {{"hisq", Action::hisq}, {"asqtad", Action::asqtad}, {"fat7", Action::fat7}},
                 "The smearing");
  program.option("--coeff", job.given,
                 "One-link, Naik, 3-, 5-, 7-staple and Lepage, for links without phases");
  program.option("--u0", job.u0.value, "asqtad's tadpole factor");
  program.option("--naik-epsilon", job.epsilon.value, "HISQ's correction for heavy quarks");
  program.choice(
      "--svd", settings.svd,
      {{"never", Svd::never}, {"when-needed", Svd::when_needed}, {"always", Svd::always}},
      "When unitarization uses the SVD");
  program.option("--svd-rel-error", settings.svd_relative_error,
                 "Relative error of det Q that needs the SVD");
  program.option("--svd-abs-error", settings.svd_absolute_error, "det Q below this needs the SVD");
  program.option("--max-error", settings.max_error, "The largest |W^+ W - 1| allowed");
  program.option("--degenerate-threshold", settings.degenerate_threshold,
                 "Eigenvalues closer than this are equal");
  program.choice("--gauge-order", job.host_order,
                 {{"milc", LinkOrder::milc}, {"qdp", LinkOrder::qdp}},
                 "Go from and to host arrays in this order, and time the transfers too");
  program.flag("--verify", job.verify, "Compare with a naive sum over paths on the CPU");
  program.option("--out-fat", job.out_fat, "Write the fat links here");
  program.option("--out-long", job.out_long, "Write the long links here");
  program.choice(
      "--phases", job.phases,
      {{"staggered", stapler::Phases::staggered}, {"none", stapler::Phases::none}},
      "The signs folded into written links; by default staggered if all extents are even");
  driver::add_format_option(program, job.writing);

  return program.run(argc, argv, [&] {
    check(program, job);
    backend.visit([&](const auto& context) {
      storage.visit([&](auto stored) {
        program.print(driver::describe(context, run<decltype(stored)>(context, job)));
      });
    });
  });
}
