// The kernel of the staggered operators:
//
//   (D v)(x) = Σ_mu F(x) v(x+mu) - F(x-mu)† v(x-mu) + L(x) v(x+3mu) - L(x-3mu)† v(x-3mu)
#pragma once

#include "stapler/dirac/link_format.hpp"
#include "stapler/field/vector_halo.hpp"
#include "stapler/lattice/jump.hpp"
#include "stapler/solve/stepper.hpp"

namespace stapler::detail {

/// What becomes of D v. It is a run-time choice, so that one kernel serves all.
template <class P>
struct Ending {
  using Real = RealOf<P>;
  enum class Kind {
    store,      ///< out = a own + b D v
    curvature,  ///< out = D v, with the sum |out|² + (a + shift) |own|²
    descend     ///< out -= alpha ((a + shift) own - D v), with the sum |out|²
  };

  Kind kind;
  double a, b;
  ParityVectors<P> out, own;
  const Step* steps = nullptr;

  STAPLER_HD bool wants(int source) const { return !steps || steps[source].active; }

  /// D v is scale * hopped. For the curvature `own` is v, whose sites pair off with the output's.
  STAPLER_HD Real operator()(int site, int source, Real scale,
                             const ColourVector<Real>& hopped) const {
    auto diagonal = static_cast<Real>(a);
    auto weight = static_cast<Real>(b);
    if (steps) diagonal = static_cast<Real>(a + steps[source].shift);
    if (kind == Kind::descend) weight = static_cast<Real>(steps[source].alpha);
    ColourVector<Real> result = weight * scale * hopped;
    Real sum = 0;
    if (kind == Kind::descend) result += out(site, source);
    if (own) {
      const auto here = own(site, source);
      if (kind == Kind::curvature) {
        sum = diagonal * norm2(here);
      } else {
        result += (kind == Kind::descend ? -weight * diagonal : diagonal) * here;
      }
    }
    out.store(site, source, result);
    return sum + norm2(result);
  }

  double bytes() const { return bytes_of(out, own) + (kind == Kind::descend ? bytes_of(out) : 0); }
};

template <class P>
struct OperatorLinks {
  /// The long links' data are null if there are none.
  Array<PackedView<P>, 2> by_length;

  /// The long links' scale over the fat ones'.
  RealOf<P> ratio;
  /// By 1, -1, 3 and -3 steps.
  Array<Jump, 4> jumps;

  /// Fat links, and long ones that are small and unitary.
  bool improved() const {
    return by_length[0].form == LinkForm::general && by_length[1].data[0] &&
           by_length[1].form == LinkForm::dense;
  }
};

/// How a thread block shares out the work.
enum class Scheme {
  /// Any links, a hop at a time.
  general,
  /// Improved links, with the four hops of a direction in flight at once.
  improved,
  /// The same with a thread for each direction, for lattices too small to fill a GPU.
  spread
};

/// A thread decodes each link once for `Width` sources.
template <class P, Scheme How, int Width = 1>
struct Dslash {
  using Real = RealOf<P>;
  using Sum = Array<ColourVector<Real>, Width>;
  static constexpr int width = Width;
  static constexpr int sharers = How == Scheme::spread ? 4 : 1;
  /// Blocks on a multiprocessor, fitted on an H100.
  static constexpr int resident = sizeof(Real) == 8 || How == Scheme::spread ? 4
                                  : Width == 3 ? (std::is_same_v<P, Half> ? 6 : 7)
                                  : Width == 1 && std::is_same_v<P, Half> ? 8
                                                                          : 5;

  OperatorLinks<P> links;
  ParityVectors<P> in;
  Ending<P> ending;

  STAPLER_HD Array<double, Width> operator()(Site x, Spot first, int count) const {
    if constexpr (How == Scheme::improved && Width == 1 && sizeof(Real) == 4)
      keep_some_links(x, first);
    bool wanted = false;
    STAPLER_UNROLL
    for (int i = 0; i < Width; ++i) wanted |= i < count && ending.wants(first.source + i);
    // A spread kernel is bound by latency, so it does not wait for that.
    if (sharers == 1 && !wanted) return {};

    Sum sum{};
    const ParityVectors<P> v = in.from(first.source);
    const bool mine = share_sum<sharers, 4>(sum, [&](int mu) {
      if constexpr (How == Scheme::general) {
        add_any(sum, v, x, first, mu);
      } else {
        add_pair<typename LinkFormats<P>::General, 1>(sum, v, x, first, mu);
        add_pair<typename LinkFormats<P>::Dense, 3>(sum, v, x, first, mu);
      }
    });

    const Real scale = How == Scheme::general ? 1 : links.by_length[0].scale;
    Array<double, Width> sums{};
    STAPLER_UNROLL
    for (int i = 0; i < Width; ++i) {
      if (mine && i < count && ending.wants(first.source + i))
        sums[i] = ending(first.site, first.source + i, scale, sum[i]);
    }
    return sums;
  }

  STAPLER_HD static void add(Sum& sum, const Matrix<Real>& link, const ParityVectors<P>& v,
                             int site) {
    STAPLER_UNROLL
    for (int i = 0; i < Width; ++i) sum[i] = add_product(sum[i], link, v(site, i));
  }

  /// A Jump's table is slow to read where the threads of a warp differ in direction.
  template <int Steps>
  STAPLER_HD int neighbour(Site x, int mu) const {
    if constexpr (How == Scheme::spread) {
      return half_index(x.within_rows().hop(mu, Steps));
    } else {
      return links.jumps[Steps > 0 ? Steps - 1 : -Steps](x, mu) >> 1;
    }
  }

  /// In units of the fat links' scale.
  template <class Format, int Length>
  STAPLER_HD void add_pair(Sum& sum, const ParityVectors<P>& v, Site x, Spot at, int mu) const {
    const PackedView<P>& u = links.by_length[Length / 3];
    const Real factor = Length == 1 ? 1 : links.ratio;
    const int behind = neighbour<-Length>(x, mu);
    const auto forward = u.template words<Format>(at.parity, at.site, mu);
    const auto backward = u.template words<Format>(1 - at.parity, behind, mu);
    add(sum, Format::unpack(forward, factor), v, neighbour<Length>(x, mu));
    add(sum, Real{-1} * adjoint(Format::unpack(backward, factor)), v, behind);
  }

  /// Links stream through L2, and would leave it unused. Those of two directions in the launch's
  /// first blocks, 18 MB in half and 27 in single, stay for the next call. That gains up to a sixth
  /// from 16⁴ to 24⁴. It is a hint to the cache, and the only use that a functor makes of the
  /// order.
  STAPLER_HD void keep_some_links(Site x, Spot at) const {
    constexpr int kept_blocks = 660;  // fitted on an H100
    if (!in_first_blocks(kept_blocks)) return;
    STAPLER_NO_UNROLL
    for (int mu = 0; mu < 2; ++mu) {
      keep_pair<typename LinkFormats<P>::General, 1>(x, at, mu);
      keep_pair<typename LinkFormats<P>::Dense, 3>(x, at, mu);
    }
  }

  template <class Format, int Length>
  STAPLER_HD void keep_pair(Site x, Spot at, int mu) const {
    const PackedView<P>& u = links.by_length[Length / 3];
    u.template records<Format>(at.parity).prefetch(at.site, mu);
    u.template records<Format>(1 - at.parity).prefetch(neighbour<-Length>(x, mu), mu);
  }

  STAPLER_HD void add_any(Sum& sum, const ParityVectors<P>& v, Site x, Spot at, int mu) const {
    STAPLER_NO_UNROLL
    for (int hop = 0; hop < (links.by_length[1].data[0] ? 4 : 2); ++hop) {
      const bool back = hop % 2 == 1;
      const int there = links.jumps[hop](x, mu) >> 1;
      const Matrix<Real> link =
          links.by_length[hop / 2](back ? 1 - at.parity : at.parity, back ? there : at.site, mu);
      add(sum, back ? Real{-1} * adjoint(link) : link, v, there);
    }
  }

  double bytes(int sources) const {
    return 8 * bytes_of(links.by_length[0], links.by_length[1]) + sources * bytes_of(in, ending);
  }
};

/// The sources of a column's time slices stay in L2 until their last neighbour has read them.
template <class P>
SiteOrder dslash_order(const Geometry& geometry, int sources) {
  const int plane_bytes =
      geometry.local_extents()[geometry.row_axis()] / 2 * 32 * 4 * VectorFormat<P>::size;
  return {
      {16, 2, 2, 2}, {64, 32, sources == 1 ? std::max(8, 1'000'000 / plane_bytes) : 8}, true, true};
}

/// Calls launch(the fastest kernel for these links and so many sources).
template <class P, class Backend, class Launch>
void choose_dslash(const Lattice<Backend>& lattice, const OperatorLinks<P>& links,
                   const ParityVectors<P>& in, const Ending<P>& ending, int sources,
                   Launch launch) {
  if (!links.improved()) return launch(Dslash<P, Scheme::general>{links, in, ending});
  constexpr bool gpu = !Backend::shares_host_memory;
  if constexpr (gpu && std::is_same_v<P, float>) {
    if (!lattice.geometry().partitioned() && lattice.volume() <= 25'000 && sources <= 3)
      return launch(Dslash<P, Scheme::spread>{links, in, ending});
  }
  if constexpr (!std::is_same_v<P, double>) {
    // A group of four sources takes 6/5 of the time of three.
    if constexpr (gpu) {
      if ((sources + 3) / 4 * 6 < (sources + 2) / 3 * 5)
        return launch(Dslash<P, Scheme::improved, 4>{links, in, ending});
    }
    if (sources > 1) return launch(Dslash<P, Scheme::improved, 3>{links, in, ending});
  }
  launch(Dslash<P, Scheme::improved>{links, in, ending});
}

/// Queues D from the other parity to `parity`, with the halo exchanged while the core is computed.
template <class Backend, class P>
STAPLER_OUTLINE void launch_dslash(const Lattice<Backend>& lattice, const OperatorLinks<P>& links,
                                   const ParityVectors<P>& in, int parity, const Ending<P>& ending,
                                   const Selection<Backend>& which) {
  if (which.batch.count == 0) return;
  const auto run = [&](const Region& region, auto& stream) {
    const BatchLaunch<Backend> how{parity,
                                   which.batch,
                                   which.sums,
                                   1,
                                   dslash_order<P>(lattice.geometry(), which.batch.count),
                                   region,
                                   &stream,
                                   ending.kind == Ending<P>::Kind::descend};
    choose_dslash(lattice, links, in, ending, which.batch.count, [&](const auto& kernel) {
      using Kernel = std::decay_t<decltype(kernel)>;
      for_each_in_batch<BatchShape<Kernel::width, Kernel::resident, Kernel::sharers>>(lattice,
                                                                                      kernel, how);
    });
  };
  const Reach reach{links.by_length[1].data[0] ? 3 : 1};
  overlap(lattice, parity_depth(lattice.geometry(), reach.depth), run, [&](auto& stream) {
    exchange(lattice, VectorCargo<P>{in, 1 - parity, which.batch, which.halo}, reach, stream);
  });
}

}  // namespace stapler::detail
