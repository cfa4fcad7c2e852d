// How a benchmark case is timed.
#pragma once

#include <algorithm>
#include <thread>

#include "naive/table.hpp"
#include "support/choices.hpp"

namespace bench {

struct Timing {
  double ms;
  double first_ms;  ///< of the first call, which loads kernels and grows the memory pool
  std::size_t peak_bytes, halo_bytes;  ///< on one rank
};

/// What a case found. Bytes are the least that it must move: each input and each output once.
struct Outcome {
  Timing timing;
  double error, tolerance;
  double bytes_per_site, flops_per_site;
  int iterations = 0;
  driver::Record more{};
};

/// Throws if the error is past its tolerance, which is at least that of float if halos were sent in
/// it.
inline void require_right(const Outcome& outcome, const std::string& name,
                          const stapler::Decomposition& decomposition) {
  const bool narrowed =
      decomposition.precision == stapler::HaloPrecision::single && outcome.timing.halo_bytes > 0;
  if (outcome.error <= std::max(outcome.tolerance, narrowed ? naive::tolerance<float> : 0)) return;
  throw stapler::Error(
      stapler::detail::concat(name, " is wrong: its relative error is ", outcome.error));
}

/// Of a transfer between a field and an array.
enum class Way { in, out };

/// The field that the cases of one lattice start from, and their clock.
template <class Backend>
class Harness {
 public:
  Harness(const stapler::GaugeField<Backend>& gauge, int calls)
      : lattice_(gauge.lattice()), links_(naive::table_of(gauge)), calls_(calls) {}

  const stapler::Lattice<Backend>& lattice() const { return lattice_; }
  /// The sources that a case for so many is to take instead, if they have been set.
  void set_sources(std::optional<int> count) { sources_ = count; }
  int sources(int usual) const { return sources_.value_or(usual); }

  /// The fat and the long links of HISQ, which many cases check against.
  const std::pair<naive::Table, naive::Table>& hisq_tables() const {
    if (!hisq_) {
      const auto links = stapler::hisq_links(gauge<double>());
      hisq_.emplace(naive::table_of(links.fat), naive::table_of(links.naik));
    }
    return *hisq_;
  }

  /// In double, on the host, so that it does not count towards a case's device memory.
  naive::Links links() const { return std::cref(links_); }

  const naive::Table& table() const { return links_; }

  template <class Choice>
  auto gauge() const {
    return gauge<Choice>(lattice_.decomposition());
  }

  template <class Choice>
  auto gauge(const stapler::Decomposition& decomposition) const {
    const stapler::Lattice lattice(lattice_.context(), lattice_.extents(), decomposition);
    if (lattice.ranks().size() == 1)
      return stapler::import_gauge<Choice>(lattice, stapler::natural_order(links_.reals));
    return stapler::import_gauge<Choice>(
        lattice, stapler::natural_order(naive::local_part(links_, lattice.geometry()).reals));
  }

  /// The reals in one rank's array of links.
  std::size_t array_size() const { return std::size_t{72} * lattice_.geometry().local_volume(); }

  /// The median of five batches, or of three slow ones, by the host's clock, with everything that a
  /// caller waits for, on the slowest rank. A pause comes first, so that a case does not inherit
  /// the power draw of the one before.
  template <class Work>
  Timing time(Work work) const {
    const auto& context = lattice_.context();
    const auto batch = [&](int calls) {
      context.synchronize();
      const driver::Stopwatch clock;
      for (int i = 0; i < calls; ++i) work();
      context.synchronize();
      const auto seconds = context.ranks().gather(clock.seconds());
      return 1e3 * std::ranges::max(seconds) / calls;
    };
    context.release_idle_memory();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    context.memory().reset_peak();
    const std::size_t halo_before = context.halo_bytes();
    const double first = batch(1);
    const std::size_t halo = context.halo_bytes() - halo_before;
    constexpr double batch_ms = 20;
    const bool slow = first > 10 * batch_ms;
    const int calls = calls_ > 0 ? calls_ : slow ? 1 : static_cast<int>(batch_ms / batch(1)) + 1;
    std::vector<double> times(slow ? 3 : 5);
    for (double& ms : times) ms = batch(calls);
    std::ranges::sort(times);
    return {times[times.size() / 2], first, context.memory().peak(), halo};
  }

  /// The same, with what the last call made.
  template <class Make>
  auto time_result(Make make) const {
    std::unique_ptr<decltype(make())> result;
    const Timing timing = time([&] {
      result.reset();
      result = std::make_unique<decltype(make())>(make());
    });
    return std::pair(timing, std::move(result));
  }

 private:
  stapler::Lattice<Backend> lattice_;
  naive::Table links_;
  int calls_;
  std::optional<int> sources_;
  mutable std::optional<std::pair<naive::Table, naive::Table>> hisq_;
};

template <class Backend>
struct Case {
  std::string name;
  Outcome (*run)(const Harness<Backend>&);
  bool needs_even_extents = false;
  /// Where it runs without --dim, if it has no baseline.
  int extent = 32;
};

/// Enough of the points at t = 0, 2, 4... for so many sources, if `each` belong to a point.
template <class Backend>
std::vector<stapler::Coordinates> points_for(const stapler::Lattice<Backend>& lattice, int count,
                                             int each) {
  std::vector<stapler::Coordinates> points((count + each - 1) / each);
  for (int i = 0; i * each < count; ++i) points[i][3] = 2 * i % lattice.extents()[3];
  return points;
}

}  // namespace bench
