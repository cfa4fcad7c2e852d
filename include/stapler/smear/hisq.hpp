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

/// HISQ's first level, W.
template <class Backend, class Choice = double>
struct UnitarizedLinks {
  UnitaryField<Backend, Choice> links;
  UnitarizeReport unitarization;
};

namespace detail {

/// The fat7 links are projected as they are made, and never stored.
template <class Backend, class Stored, class Streaming = NoStreaming>
Unitarization<Backend> queue_first_level(LinkField<Backend, WithCodec<Stored>, U3>& w,
                                         const LinkField<Backend, Stored, SU3>& gauge,
                                         const UnitarizeSettings& settings, Window window,
                                         Streaming&& streaming = {}) {
  Unitarization<Backend> unitarization(gauge.lattice(), settings);
  fatten(unitarization.into(w.view()), gauge, PathCoefficients::fat7(), window, streaming);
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

template <class Backend, class Stored>
auto hisq_first_level(const LinkField<Backend, Stored, SU3>& gauge,
                      const UnitarizeSettings& settings = {}) {
  UnitarizedLinks<Backend, WithCodec<Stored>> w{{gauge.lattice(), Uninitialized{}}, {}};
  const auto window = detail::choose_window(gauge.lattice().geometry());
  w.unitarization = detail::queue_first_level(w.links, gauge, settings, window).report();
  return w;
}

template <class Backend, class Stored>
HisqLinks<Backend, Stored> hisq_second_level(const UnitarizedLinks<Backend, Stored>& w,
                                             NaikEpsilon epsilon = {}) {
  return {improved_links(w.links, PathCoefficients::hisq_second_level(epsilon)), epsilon,
          w.unitarization};
}

template <class Backend, class Stored>
auto hisq_links(const LinkField<Backend, Stored, SU3>& gauge, NaikEpsilon epsilon = {},
                const UnitarizeSettings& settings = {}) {
  return hisq_second_level(hisq_first_level(gauge, settings), epsilon);
}

/// Links for several quark masses, in the order given, from one smearing: epsilon only adds a
/// multiple of W to the fat links, and rescales the long ones.
template <class Backend, class Stored>
auto hisq_link_sets(const LinkField<Backend, Stored, SU3>& gauge,
                    const std::vector<NaikEpsilon>& epsilons,
                    const UnitarizeSettings& settings = {}) {
  std::vector<HisqLinks<Backend, WithCodec<Stored>>> sets;
  if (epsilons.empty()) return sets;
  const auto w = hisq_first_level(gauge, settings);
  sets.push_back(hisq_second_level(w, epsilons[0]));
  const auto first = std::as_const(sets[0].fat).view();
  const double first_weight = PathCoefficients::hisq_second_level(epsilons[0]).one_link;

  for (std::size_t i = 1; i < epsilons.size(); ++i) {
    const auto c = PathCoefficients::hisq_second_level(epsilons[i]);
    SmearedField<Backend, Stored> fat(gauge.lattice(), Uninitialized{});
    detail::prepare_output(fat, w.links, c, Hops::one);
    const auto shift = static_cast<typename Stored::Real>(c.one_link - first_weight);
    detail::copy_links(
        gauge.lattice(), fat.view(),
        detail::ShiftedLinks<std::decay_t<decltype(first)>, decltype(w.links.view())>{
            first, w.links.view(), shift});
    sets.push_back({{std::move(fat), long_links(w.links, c)}, epsilons[i], w.unitarization});
  }
  return sets;
}

}  // namespace stapler
