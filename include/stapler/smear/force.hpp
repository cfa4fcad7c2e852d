// The forces of asqtad and HISQ quarks, from the derivatives by the fat and the long links.
#pragma once

#include "stapler/gauge/momenta.hpp"
#include "stapler/math/polar_derivative.hpp"
#include "stapler/smear/fat_derivative.hpp"
#include "stapler/smear/hisq.hpp"

namespace stapler {

/// F̄ and L̄ with δS = Re Tr Σ (F̄† δF + L̄† δL), for bare fat and long links. outer_products makes
/// them.
template <class Backend, class Choice = double>
struct OuterProducts : ImprovedLinks<Backend, Choice> {
  /// Of the HISQ links that they belong to.
  NaikEpsilon epsilon{};
};

/// For hisq_force. The unitarization should be the one that made the operator's links.
struct ForceSettings {
  /// MILC's: on a link where V†V has an eigenvalue below it, it is added to V†V, in the force
  /// alone.
  double filter = 5e-5;
  UnitarizeSettings unitarization{};
};

struct ForceReport {
  /// The links whose derivative came from an SVD. They include those that were filtered.
  std::int64_t svd_count = 0;
};

namespace detail {

/// Replaces V by V̄.
template <class Stored>
struct UnitarizationDerivative {
  LinkView<Stored, General, Access::read_write> v;
  OneMatrix<Stored> w, w_bar;
  double filter;
  bool always_svd;
  Counter* svd_count;

  STAPLER_HD void operator()(Site x, int mu) const {
    const auto unitary = precision_cast<double>(w.slot(mu)(x));
    const auto h = hermitian_product(adjoint(unitary), precision_cast<double>(v(x, mu)));
    const Invariants invariants(h);
    const double least = invariants.least();
    const bool conditioned = least > 0.01 * invariants.u && least * least > filter;
    if (always_svd || !conditioned) return by_svd(x, mu);
    v.store(x, mu, polar_derivative(unitary, h, precision_cast<double>(w_bar.slot(mu)(x))));
  }

  STAPLER_HD_COLD void by_svd(Site x, int mu) const {
    atomic_increment(*svd_count);
    v.store(x, mu,
            polar_derivative_by_svd(precision_cast<double>(v(x, mu)),
                                    precision_cast<double>(w_bar.slot(mu)(x)), filter));
  }

  double bytes() const { return bytes_of(v, v, w, w_bar); }
};

/// Reads P - step Ū U†.
template <class Momenta, class Links, class Derivative>
struct PushedMomenta {
  Momenta p;
  Links u;
  Derivative u_bar;
  typename Links::Real step;

  STAPLER_HD auto operator()(Site x, int mu) const {
    return p(x, mu) - step * (u_bar(x, mu) * adjoint(u(x, mu)));
  }

  double bytes() const { return bytes_of(p, u, u_bar); }
};

template <class Momenta, class Gauge, class Derivative>
void push(Momenta& momenta, double step, const Gauge& gauge, const Derivative& u_bar) {
  using Real = typename Gauge::Real;
  const auto p = momenta.view();
  copy_links(gauge.lattice(), p,
             PushedMomenta<decltype(p), decltype(stencil_view(gauge)), decltype(u_bar.view())>{
                 p, stencil_view(gauge), u_bar.view(), static_cast<Real>(step)});
}

template <class Momenta, class Gauge, class Products>
void require_force(const Momenta& momenta, double step, const Gauge& gauge,
                   const Products& products) {
  static_assert(std::is_same_v<typename Momenta::Real, typename Gauge::Real> &&
                    std::is_same_v<typename decltype(products.fat)::Real, typename Gauge::Real>,
                "the momenta, the links and the outer products must have the same precision");
  require_finite_step(step);
  for (const auto* lattice :
       {&momenta.lattice(), &products.fat.lattice(), &products.naik.lattice()})
    require_same_lattice(*lattice, gauge.lattice());
}

template <class Momenta, class Backend, class Links, class Choice>
STAPLER_OUTLINE ForceReport hisq_force(Momenta& momenta, double step,
                                       const LinkField<Backend, Links, SU3>& gauge,
                                       const OuterProducts<Backend, Choice>* sets, int count,
                                       const ForceSettings& settings) {
  using Field = decltype(sets->fat);
  using Stored = typename Field::Storage;
  const Lattice<Backend>& lattice = gauge.lattice();
  for (int i = 0; i < count; ++i) {
    require_force(momenta, step, gauge, sets[i]);
    require_finite(PathCoefficients::hisq_second_level(sets[i].epsilon));
  }
  within(settings.filter, 0, 1, "the force filter");
  if (count == 0) return {};
  const TraceRange range(lattice, "stapler: HISQ force");

  Field v(lattice, Uninitialized{});
  const FatOutput<decltype(v.view())> into_v = [&] { return v.view(); };
  Fattening<Terms::no_lepage, LinkField<Backend, Links, SU3>>(gauge, PathCoefficients::fat7(),
                                                              plan_for(gauge))
      .run(into_v);
  UnitaryField<Backend, Stored> w(lattice, Uninitialized{});
  unitarize(w, v, settings.unitarization);

  // Epsilon only adds a multiple of W to the fat links, so all sets share the staples.
  Field bar(lattice, Uninitialized{});
  {
    const auto c = PathCoefficients::hisq_second_level();
    SmearingDerivative<Backend, Stored> second(bar, w);
    const auto sum = count > 1 ? std::make_unique<Field>(lattice, Uninitialized{}) : nullptr;
    for (int i = 0; i < count; ++i) {
      const auto own = PathCoefficients::hisq_second_level(sets[i].epsilon);
      second.add_long(sets[i].naik, own.naik, sets[i].fat, own.one_link - c.one_link);
      if (i == 0) continue;
      using View = decltype(sets->fat.view());
      copy_links(
          lattice, sum->view(),
          ShiftedLinks<View, View>{(i == 1 ? sets[0].fat : *sum).view(), sets[i].fat.view(), 1});
    }
    second.add_fat(sum ? *sum : sets[0].fat, c);
  }

  DeviceCounts<Backend, Counter> svd(lattice.context());
  for_each<4, BlockShape<32, 2>>(
      lattice,
      UnitarizationDerivative<Stored>{v.view().unchecked, matrices_of(w), matrices_of(bar),
                                      settings.filter, settings.unitarization.svd == Svd::always,
                                      svd.get()},
      {SiteOrder::natural()});
  svd.close();

  copy_links(lattice, w.view(), stencil_view(gauge));
  SmearingDerivative<Backend, Stored>(bar, w).add_fat(v, PathCoefficients::fat7());
  push(momenta, step, gauge, bar);
  return {static_cast<std::int64_t>(svd.read())};
}

}  // namespace detail

/// momenta += step × force, for quarks with improved_links(gauge, c). The sign is gauge_force's.
template <class Backend, class Momenta, class Links, class Choice>
void improved_force(LinkField<Backend, Momenta, Algebra>& momenta, double step,
                    const LinkField<Backend, Links, SU3>& gauge,
                    const OuterProducts<Backend, Choice>& products, const PathCoefficients& c) {
  using Stored = typename decltype(products.fat)::Storage;
  detail::require_force(momenta, step, gauge, products);
  require_finite(c);
  UnitaryField<Backend, Stored> links(gauge.lattice(), Uninitialized{});
  detail::copy_links(gauge.lattice(), links.view(), detail::stencil_view(gauge));
  GeneralField<Backend, Stored> bar(gauge.lattice(), Uninitialized{});
  detail::SmearingDerivative<Backend, Stored> derivative(bar, links);
  derivative.add_long(products.naik, c.naik, products.fat, 0);
  derivative.add_fat(products.fat, c);
  detail::push(momenta, step, gauge, bar);
}

/// The same for asqtad_links(gauge, u0).
template <class Momenta, class Gauge, class Products>
void asqtad_force(Momenta& momenta, double step, const Gauge& gauge, const Products& products,
                  Tadpole u0 = {}) {
  improved_force(momenta, step, gauge, products, PathCoefficients::asqtad(u0));
}

/// The same for hisq_links(gauge, products.epsilon).
template <class Backend, class Momenta, class Links, class Choice>
ForceReport hisq_force(LinkField<Backend, Momenta, Algebra>& momenta, double step,
                       const LinkField<Backend, Links, SU3>& gauge,
                       const OuterProducts<Backend, Choice>& products,
                       const ForceSettings& settings = {}) {
  return detail::hisq_force(momenta, step, gauge, &products, 1, settings);
}

/// For several epsilons, at little more than the cost of one.
template <class Backend, class Momenta, class Links, class Choice>
ForceReport hisq_force(LinkField<Backend, Momenta, Algebra>& momenta, double step,
                       const LinkField<Backend, Links, SU3>& gauge,
                       const std::vector<OuterProducts<Backend, Choice>>& sets,
                       const ForceSettings& settings = {}) {
  return detail::hisq_force(momenta, step, gauge, sets.data(), static_cast<int>(sets.size()),
                            settings);
}

}  // namespace stapler
