// Quenched updates for the Wilson action, S = beta Σ (1 - Re Tr P / 3).
#pragma once

#include "stapler/gauge/action.hpp"
#include "stapler/math/su2_update.hpp"

namespace stapler {
namespace detail {

/// Splits the links into classes of which no two members share a plaquette.
///
/// With even extents four classes are enough, half as many as the usual direction-and-parity
/// scheme needs, so a sweep reads the field half as often. Take directions as elements of GF(4)
/// with generator w, and give the link (x, mu) the class w mu + Σ_nu (x_nu mod 2)(mu + nu). The
/// four links of any plaquette then differ in class, and so do the four links of any site.
///
/// An odd extent is a ring that needs three colours, which makes twelve classes.
struct LinkClass {
  int number;
  bool even_extents;

  static int count(const Geometry& geometry) { return all_even(geometry.extents()) ? 4 : 12; }

  /// The direction of the link at x that is in this class, or -1 if none is.
  STAPLER_HD int direction(Site own_site) const {
    const Coordinates x = own_site.local() + own_site.geometry().origin();
    if (even_extents) {
      const int rest = number ^ (x[1] & 1) ^ 2 * (x[2] & 1) ^ 3 * (x[3] & 1);
      const int quotients = ((x[0] + x[1] + x[2] + x[3]) & 1) == 0
                                ? 0b10'01'11'00
                                : 0b01'11'10'00;  // by w, or by w + 1
      return quotients >> 2 * rest & 3;
    }
    int colour = 0;
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) {
      const bool closes_odd_ring = (x[mu] & 1) == 0 && x[mu] + 1 == own_site.geometry().extent(mu);
      colour += closes_odd_ring ? 2 : x[mu] & 1;
    }
    return colour % 3 == number % 3 ? number / 3 : -1;
  }
};

template <class Links, class Update>
struct UpdateLinks {
  Links links;
  LinkClass which;
  Update update;

  STAPLER_HD void operator()(Site x) const {
    const int mu = which.direction(x);
    if (mu < 0) return;
    const auto u = lean(links);
    const auto staples = staple_sum(u, x, mu);
    links.store(x, mu, update_in_subgroups(u(x, mu), staples, update.choice(x, mu)));
  }

  double bytes() const { return 4 * bytes_of(lean(links)) + bytes_of(links); }
};

struct HeatbathUpdate {
  double beta;
  Seed seed;
  std::uint32_t step;

  STAPLER_HD HeatbathChoice choice(Site x, int mu) const {
    return {RandomStream(seed, link_number(x, mu), step), beta};
  }
};

struct OverrelaxationUpdate {
  STAPLER_HD static OverrelaxationChoice choice(Site /*x*/, int /*mu*/) { return {}; }
};

template <class Backend, class Stored, class Update>
void update_all_links(LinkField<Backend, Stored, SU3>& gauge, const Update& update) {
  const TraceRange range(gauge.lattice(), "stapler: link update");
  const Geometry& geometry = gauge.lattice().geometry();
  for (const int extent : geometry.extents()) {
    if (extent < 2) {
      throw InvalidArgument("link updates need extents of 2 or more, not " +
                            to_string(geometry.extents()));
    }
  }
  for (int number = 0; number < LinkClass::count(geometry); ++number) {
    const LinkClass which{number, all_even(geometry.extents())};
    const auto links = gauge.view().unchecked;
    const UpdateLinks<decltype(links), Update> kernel{links, which, update};
    // Three blocks on a multiprocessor are the faster, unless four take all sites at once.
    if constexpr (!Backend::shares_host_memory) {
      using Full = BlockShape<128, 4>;
      const int processors = gauge.lattice().context().backend().processors();
      if (geometry.local_volume() <= Full::sites * Full::resident * processors) {
        for_each_reading<1, Full>(gauge, staple_reach, kernel);
        continue;
      }
    }
    for_each_reading<1, HotShape<128, 3>>(gauge, staple_reach, kernel);
  }
}

}  // namespace detail

/// Moves every link once, as far as it can go without changing the action.
template <class Backend, class Stored>
void overrelax(LinkField<Backend, Stored, SU3>& gauge) {
  detail::update_all_links(gauge, detail::OverrelaxationUpdate{});
}

struct HeatbathSettings {
  double beta;
  Seed seed{};
  int overrelaxation_steps = 4;
  /// To continue a chain with the same seed, the number of sweeps that it has had.
  std::uint32_t sweeps_done = 0;
};

/// A Markov chain. It counts its sweeps, so that each draws new random numbers.
class Heatbath {
 public:
  explicit Heatbath(const HeatbathSettings& settings) : settings_(settings) {
    detail::require_beta(settings.beta);
    if (settings.overrelaxation_steps < 0) {
      throw InvalidArgument("the number of over-relaxation steps is negative");
    }
  }

  /// One heatbath update of every link, then the over-relaxation steps.
  template <class Backend, class Stored>
  void sweep(LinkField<Backend, Stored, SU3>& gauge) {
    const std::uint32_t step = settings_.sweeps_done + 1;  // step 0 is the hot start's
    detail::update_all_links(gauge, detail::HeatbathUpdate{settings_.beta, settings_.seed, step});
    for (int i = 0; i < settings_.overrelaxation_steps; ++i) overrelax(gauge);
    settings_.sweeps_done = step;
  }

  std::uint32_t sweeps_done() const { return settings_.sweeps_done; }

 private:
  HeatbathSettings settings_;
};

}  // namespace stapler
