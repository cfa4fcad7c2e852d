// HISQ links: fat7, projection onto U(3), and a second smearing with the Naik term.
#pragma once

#include <vector>

#include "stapler/smear/fat_links.hpp"
#include "stapler/smear/unitarize.hpp"

namespace stapler {

template <class Backend, class Choice = double>
struct HisqLinks : ImprovedLinks<Backend, Choice> {
  NaikEpsilon epsilon;
  UnitarizeReport unitarization;
};

namespace detail {

/// The fat7 links are projected as they are made, and never stored.
template <class Backend, class Stored, class Streaming = NoStreaming>
Unitarization<Backend> queue_first_level(LinkField<Backend, WithCodec<Stored>, U3>& w,
                                         const LinkField<Backend, Stored, SU3>& gauge,
                                         const UnitarizeSettings& settings, const FatPlan& plan,
                                         Streaming&& streaming = {}) {
  Unitarization<Backend> unitarization(gauge.lattice(), settings);
  fatten_nested<Terms::no_lepage>(unitarization.into(w.view()), gauge, PathCoefficients::fat7(),
                                  plan, streaming);
  unitarization.close();
  w.set_signs(gauge.signs());
  return unitarization;
}

/// Reads fat + shift W.
template <class Fat, class Unitary>
struct ShiftedLinks {
  Fat fat;
  Unitary w;
  typename Fat::Real shift;

  STAPLER_HD auto operator()(Site x, int mu) const { return fat(x, mu) + shift * w(x, mu); }
};

}  // namespace detail

/// Links for several quark masses, in the order given, from one smearing: epsilon only adds a
/// multiple of W to the fat links, and rescales the long ones.
template <class Backend, class Stored>
auto hisq_link_sets(const LinkField<Backend, Stored, SU3>& gauge,
                    const std::vector<NaikEpsilon>& epsilons,
                    const UnitarizeSettings& settings = {}) {
  std::vector<HisqLinks<Backend, WithCodec<Stored>>> sets;
  if (epsilons.empty()) return sets;
  const Lattice<Backend>& lattice = gauge.lattice();
  // With four fields alive, even mid-sized lattices need a window to stay within 4 KB a site.
  const detail::FatPlan plan{detail::window_for(
      lattice, detail::choose_window<typename Stored::Real>(lattice.geometry(), 30'000))};
  const std::size_t field = SmearedField<Backend, Stored>::bytes_on(lattice);
  const std::size_t work = 2 * sizeof(typename Stored::Real) *
                           detail::StapleRing<Stored>::size(lattice.geometry(), plan.window);
  lattice.ranks().together([&] {
    lattice.context().memory().require(3 * field +
                                       std::max(work, 2 * (epsilons.size() - 1) * field));
  });

  UnitaryField<Backend, WithCodec<Stored>> w(lattice, Uninitialized{});
  const auto unitarization = detail::queue_first_level(w, gauge, settings, plan);
  // The second level is queued before the verdict on the first is awaited, so the GPU never idles.
  const auto first = PathCoefficients::hisq_second_level(epsilons[0]);
  auto links = detail::new_improved_links(w);
  detail::improve(links.fat, &links.naik, w, first, plan);
  sets.push_back({std::move(links), epsilons[0], unitarization.report()});

  for (std::size_t i = 1; i < epsilons.size(); ++i) {
    const auto c = PathCoefficients::hisq_second_level(epsilons[i]);
    SmearedField<Backend, Stored> fat(lattice, Uninitialized{});
    detail::prepare_output(fat, w, c, Hops::one);
    const detail::ShiftedLinks<decltype(fat.view()), decltype(w.view())> shifted{
        sets[0].fat.view(), w.view(),
        static_cast<typename Stored::Real>(c.one_link - first.one_link)};
    detail::copy_links(lattice, fat.view(), shifted);
    sets.push_back({{std::move(fat), long_links(w, c)}, epsilons[i], sets[0].unitarization});
  }
  return sets;
}

template <class Backend, class Stored>
auto hisq_links(const LinkField<Backend, Stored, SU3>& gauge, NaikEpsilon epsilon = {},
                const UnitarizeSettings& settings = {}) {
  return std::move(hisq_link_sets(gauge, {epsilon}, settings).front());
}

}  // namespace stapler
