// The kernels of the Wilson operator:
//
//   (D ψ)(x) = Σ_mu (1 - γ_mu) U(x) ψ(x+mu) + (1 + γ_mu) U(x-mu)† ψ(x-mu)
//
// D† has the other signs. P is the policy of the spinors.
#pragma once

#include "stapler/dirac/clover.hpp"
#include "stapler/dirac/link_format.hpp"
#include "stapler/field/vector_halo.hpp"
#include "stapler/lattice/jump.hpp"
#include "stapler/lattice/team.hpp"
#include "stapler/solve/product.hpp"

namespace stapler::detail {

/// What becomes of the hops: out = a own + b D ψ, with a clover term on one of the two. It is a
/// run-time choice, so that one kernel serves all.
template <class P>
struct WilsonEnding {
  using Real = RealOf<P>;
  using Sums = Array<Real, ProductSums::values>;

  ParityVectors<P> out;
  /// These three may be null.
  ParityVectors<P> own;
  CloverView<typename VectorFormat<P>::Plain> clover;
  const Step* steps;
  Real a;
  /// Then `a` must be 1.
  bool clover_on_own;
  /// Whether to form the ProductSums, with `own` for the input.
  bool summing;

  STAPLER_HD bool wants(int source) const { return !steps || steps[source].active; }

  template <Reuse CloverReuse>
  STAPLER_HD Sums finish(int site, int source, Spinor<Real> result, std::uint32_t label) const {
    using Format = VectorFormat<P>;
    Spinor<Real> other;
    Real scale = 0;
    if (own) {
      const auto words = own.records.load(site, source);
      other = bit_cast<Spinor<Real>>(Format::unscaled(words));
      scale = Format::scale(words);
      if (clover_on_own) {
        // The two trade places, so that the kernel holds the clover term's code only once.
        const Spinor<Real> hopped = result;
        result = scale * other;
        other = hopped;
        scale = 1;
      }
    }
    if (clover) result = clover.template times<CloverReuse>(site, result);
    Sums sums{};
    if (own) {
      result += a * scale * other;
      if (summing) sums = ProductSums::of(result, other, {label, steps[source]}, scale);
    }
    out.store(site, source, result);
    return sums;
  }
};

/// What a launch's hops have in common. Hop mu goes forwards in direction mu, and 4 + mu back.
template <class P>
struct WilsonHops {
  using Real = RealOf<P>;
  using Format = VectorFormat<P>;
  using Links = PackedView<typename Format::Plain, Quarks::wilson>;

  Links links;
  /// By 1 and -1 steps.
  Array<Jump, 2> jumps;
  ParityVectors<P> in;
  /// Of γ in the forward hops.
  Real sign;
  /// The factor of D.
  Real b;

  STAPLER_HD int neighbour(Site x, int mu, int back) const { return jumps[back](x, mu) >> 1; }

  /// Adds one hop from a neighbour's words, with factor times u for b times the link.
  template <class Link>
  STAPLER_HD void add(Spinor<Real>& sum, const Link& u, Real factor,
                      const Words<Format::size>& words, int mu, int back) const {
    const Real side = back == 0 ? sign : -sign;
    auto psi = bit_cast<Spinor<Real>>(Format::raised(words));
    if constexpr (Format::offset != 0) {
      // The offset leaves all four spins by the upper two, which takes half as many subtractions.
      Spinor<Real> offsets;
      STAPLER_UNROLL
      for (int i = 0; i < 12; ++i) offsets[i / 3][i % 3] = {Format::offset, Format::offset};
      psi = from_chiral_parts(chiral_part(psi, 0) - spin_project(offsets, mu, side),
                              chiral_part(psi, 1));
    }
    const HalfSpinor<Real> projected = spin_project(psi, mu, side);
    const HalfSpinor<Real> moved = array_of<2>([&](int s) { return u * projected[s]; });
    // This is spin_reconstruct, with the factors where they fuse with the sums.
    const Real weight = factor * Format::scale(words);
    sum += from_chiral_parts(weight * moved,
                             weight * side * gamma_block_sign(mu) * gamma_block(mu, moved));
  }

  double bytes(const WilsonEnding<P>& ending, int sources) const {
    return 8 * bytes_of(links) + 2 * bytes_of(ending.clover) +
           sources * bytes_of(in, ending.out, ending.own);
  }
};

/// A thread for each site and source. Links that are known to be dense take no branches, so the
/// loads of several hops are in flight at once.
template <class P, bool Dense>
struct WilsonDslash {
  using Real = RealOf<P>;
  /// Blocks on a multiprocessor, fitted on an H100.
  static constexpr int resident = sizeof(Real) == 8           ? (Dense ? 2 : 3)
                                  : Dense && level_of<P> == 1 ? 4
                                                              : 5;

  WilsonHops<P> hops;
  WilsonEnding<P> ending;

  STAPLER_HD auto operator()(Site x, Spot at, int /*count*/) const {
    if (!ending.wants(at.source)) return typename WilsonEnding<P>::Sums{};
    const auto in = hops.in.from(at.source).records;
    Spinor<Real> sum{};
    Array<int, 4> there, behind;
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) {
      there[mu] = hops.neighbour(x, mu, 0);
      behind[mu] = hops.neighbour(x, mu, 1);
    }
    // Unrolled, the loop would outgrow the instruction cache.
    STAPLER_NO_UNROLL
    for (int back = 0; back < 2; ++back, there = behind) {
      STAPLER_UNROLL
      for (int mu = 0; mu < 4; ++mu) {
        const auto words = in.load(there[mu], 0);
        if constexpr (Dense) {
          using Link = typename WilsonHops<P>::Links::Formats::Dense;
          const auto u = hops.links.template records<Link>(at.parity)
                             .from(4 * back)
                             .template load<Reuse::never>(at.site, mu);
          hops.add(sum, typename UnitaryChart<Real>::Factors(Link::chart(u)),
                   Link::negative(u) ? -hops.b : hops.b, words, mu, back);
        } else {
          hops.add(sum, hops.links(at.parity, at.site, 4 * back + mu), hops.b, words, mu, back);
        }
      }
    }
    return ending.template finish<Reuse::never>(at.site, at.source, sum, Shadow::label(x));
  }

  double bytes(int sources) const { return hops.bytes(ending, sources); }
};

/// For many sources. A block decodes the links of 32 sites once, and its warps share out the
/// sources.
template <class P>
struct WilsonTeam {
  using Real = RealOf<P>;
  static constexpr int sites = 32, chunks = 1, resident = sizeof(Real) == 8 ? 2 : 4;
  static constexpr bool all_sources = true;
  using Links = Records<sizeof(Matrix<Real>) / 4>;

  struct Tile {
    alignas(16) Words<8 * sites * sizeof(Matrix<Real>) / 4> links;
    /// The eight neighbours, and then the site itself.
    Array<Array<int, sites>, 9> places;
    Array<std::uint32_t, sites> labels;
  };

  WilsonHops<P> hops;
  WilsonEnding<P> ending;

  STAPLER_HD void fill(Tile& tile, Site x, Spot at, int lane, int mu) const {
    STAPLER_NO_UNROLL
    for (int hop = mu; hop < 8; hop += 4) {
      tile.places[hop][lane] = hops.neighbour(x, mu, hop / 4);
      Links{tile.links.items, 8}.store(
          lane, hop,
          bit_cast<Words<sizeof(Matrix<Real>) / 4>>(hops.links(at.parity, at.site, hop)));
    }
    if (mu == 0) tile.places[8][lane] = at.site;
    if (mu == 1) tile.labels[lane] = Shadow::label(x);
  }

  STAPLER_HD static int items(int sources) { return sources; }

  STAPLER_HD auto operator()(const Tile& tile, int filled, int first, int item, int lane) const {
    const int source = first + item;
    if (lane >= filled || !ending.wants(source)) return typename WilsonEnding<P>::Sums{};
    const Links links{const_cast<std::uint32_t*>(tile.links.items), 8};
    const auto in = hops.in.from(source).records;
    Spinor<Real> sum{};
    // A direction's two hops come together, since along a row they read the same sites.
    STAPLER_UNROLL
    for (int n = 0; n < 8; ++n) {
      const int mu = n / 2, back = n % 2, hop = 4 * back + mu;
      hops.add(sum, bit_cast<Matrix<Real>>(links.load(lane, hop)), hops.b,
               in.load(tile.places[hop][lane], 0), mu, back);
    }
    return ending.template finish<Reuse::soon>(tile.places[8][lane], source, sum,
                                               tile.labels[lane]);
  }

  double bytes(int sources) const { return hops.bytes(ending, sources); }
};

/// Of a ghost, D reads only one projection. That travels, and becomes the upper spins of a ghost
/// whose lower ones are zero, which has the same projection.
template <class Real>
struct Projected {
  static constexpr int spins = 2;
  /// Of γ in the forward hops, which read the sites of a lower edge.
  Real sign;

  STAPLER_HD HalfSpinor<Real> sent(const Spinor<Real>& psi, Site x, int direction) const {
    return spin_project(psi, direction, x.local(direction) == 0 ? sign : -sign);
  }
  template <class T>
  STAPLER_HD static Spinor<T> received(const HalfSpinor<T>& h) {
    return from_chiral_parts(h, {});
  }
};

/// The sources in a column's time slice take about 5 MB, and stay in L2 for their neighbours.
template <class P>
SiteOrder wilson_order(const Geometry& geometry, int sources, bool team) {
  const double row_bytes =
      2.0 * geometry.local_extents()[geometry.row_axis()] * VectorFormat<P>::size * sources;
  const int side = static_cast<int>(std::sqrt(5e6 / row_bytes));
  SiteOrder order{team ? Extents{16, 2, 1, 1} : Extents{16, 2, 2, 2},
                  {1024, 2 * side + 2, side / 2 + 1}};
  order.deepens = false;
  return order;
}

/// Queues D from the other parity to `parity`, with the halo exchanged while the core is computed.
template <class Backend, class P>
STAPLER_OUTLINE void launch_wilson(const Lattice<Backend>& lattice, const WilsonHops<P>& hops,
                                   int parity, const WilsonEnding<P>& ending,
                                   const Selection<Backend>& which) {
  if (which.batch.count == 0) return;
  const bool team = which.batch.count >= 4;
  // The second of a solver's two hops begins where the first has ended, with its output in L2.
  const bool backwards = static_cast<bool>(ending.own);
  const auto run = [&](const Region& region, auto& stream) {
    const BatchLaunch<Backend> how{parity,
                                   which.batch,
                                   which.sums,
                                   1,
                                   wilson_order<P>(lattice.geometry(), which.batch.count, team),
                                   region,
                                   &stream,
                                   backwards};
    const auto launch = [&](const auto& kernel) {
      for_each_in_batch<BatchShape<1, std::decay_t<decltype(kernel)>::resident>>(lattice, kernel,
                                                                                 how);
    };
    if (team)
      return for_each_team<WilsonTeam<P>::resident>(lattice, WilsonTeam<P>{hops, ending}, how);
    if (hops.links.form == LinkForm::dense) return launch(WilsonDslash<P, true>{hops, ending});
    launch(WilsonDslash<P, false>{hops, ending});
  };
  overlap(lattice, parity_depth(lattice.geometry(), 1), run, [&](auto& stream) {
    using Cargo = VectorCargo<P, Projected<RealOf<P>>>;
    exchange(lattice, Cargo{hops.in, 1 - parity, which.batch, which.halo, {hops.sign}}, {1},
             stream);
  });
}

}  // namespace stapler::detail
