// The terms of a coarse operator, as its kernels share them.
#pragma once

#include "stapler/lattice/batch.hpp"
#include "stapler/lattice/jump.hpp"
#include "stapler/multigrid/coarse_matrices.hpp"

namespace stapler::detail {

/// X(x) v(x) + Σ_mu Y_{+mu}(x) v(x+mu) + Y_{-mu}(x) v(x-mu), where either view may be null.
///
/// With γ5 symmetry, γ5 times the operator is what is stored. That is Hermitian, so X is a triangle
/// and a link serves both of its ends.
template <int Nc, class M>
struct CoarseTerms {
  using Matrix = StoredMatrix<Nc, M>;

  MatricesView<Nc, M> site, links;
  /// By 1 and -1 steps.
  Array<Jump, 2> jumps;
  bool symmetric, dagger;

  /// A hop multiplies the vector at storage index `there` by a matrix or its adjoint.
  struct Hop {
    Matrix matrix;
    int there;
    bool adjoint;
  };

  STAPLER_HD Hop hop(Site x, int mu, int back) const {
    const int there = jumps[back](x, mu);
    const bool adjoint = symmetric ? back == 1 : dagger;
    const Site owner = !adjoint ? x : back == 0 ? x.hop(mu, 1) : x.hop(mu, -1);
    return {links(owner, mu + 4 * (adjoint ? 1 - back : back)), there, adjoint};
  }

  STAPLER_HD bool signs_input() const { return symmetric && dagger; }
  STAPLER_HD bool signs_output() const { return symmetric && !dagger; }

  /// A block of X, or for hop 0 to 7 of Y, as the operator has it.
  STAPLER_HD Block<double> block(Site x, int hop_or_minus_one, int i, int j) const {
    const Hop term = hop_or_minus_one < 0 ? Hop{site(x), 0, false}
                                          : hop(x, hop_or_minus_one % 4, hop_or_minus_one / 4);
    const Block<double> stored = term.matrix(term.adjoint ? j : i, term.adjoint ? i : j);
    const Block<double> found = term.adjoint ? adjoint_block(stored) : stored;
    return symmetric ? times_coarse_gamma5<Nc>(i, found) : found;
  }
};

/// out = a own + b (the terms applied to in), for one launch. P is the vectors' policy.
template <int Nc, class M, class P>
struct CoarseWork {
  using Real = RealOf<P>;
  static constexpr int chunks = Nc / 2;

  CoarseTerms<Nc, M> terms;
  /// By parity. `own` may be null.
  Array<ParityVectors<P>, 2> out, in, own;
  Real a, b;

  STAPLER_HD Chunk<Real> unsigned_input(int parity, int index, int chunk, int source) const {
    return in[parity]((index >> 1) * chunks + chunk, source);
  }
  /// Of element i of the input.
  STAPLER_HD Real input_sign(int i) const { return terms.signs_input() && i >= Nc ? -1 : 1; }

  /// A chunk of the input at a storage index, times a number.
  STAPLER_HD Chunk<Real> input(int parity, int index, int chunk, int source, Real factor) const {
    const Chunk<Real> v = unsigned_input(parity, index, chunk, source);
    return array_of<4>(
        [&](int i) { return factor * input_sign(4 * chunk + (Nc % 4 == 0 ? 0 : i)) * v[i]; });
  }

  STAPLER_HD void finish(int parity, int index, int chunk, int source,
                         const Chunk<Real>& sum) const {
    const int place = (index >> 1) * chunks + chunk;
    Chunk<Real> result = b * (terms.signs_output() ? times_coarse_gamma5<Nc>(chunk, sum) : sum);
    if (own[parity]) result += a * own[parity](place, source);
    out[parity].store(place, source, result);
  }

  /// Of a site, whose thread block reads so many of its links.
  double bytes(int links, int sources) const {
    return bytes_of(terms.site) + links * bytes_of(terms.links) +
           sources * chunks * vector_bytes<P> * (own[0] || own[1] ? 3 : 2);
  }
};

/// A thread block for each site of a region, on one parity or both, and for each group of sources.
class SiteBlocks {
 public:
  /// The region's rows have an even length.
  STAPLER_OUTLINE SiteBlocks(const Geometry& geometry, const Region& region, Sites sites,
                             int groups)
      : geometry_(geometry),
        origin_(region.origin),
        groups_(groups),
        blocks_(region.size() / (sites == Sites::all ? 1 : 2) * groups),
        sites_(sites) {
    for (int mu = 0; mu < 3; ++mu) {
      const bool halved = sites != Sites::all && mu == geometry.row_axis();
      extents_[mu] = Divisor(std::max(1, region.extents[mu] / (halved ? 2 : 1)));
    }
    along_y_ = geometry.row_axis() == 1;
  }

  STAPLER_HD int blocks() const { return blocks_; }
  int groups() const { return groups_.value(); }

  struct Place {
    Site x;
    int parity, group;
  };

  STAPLER_HD Place operator()(int block) const {
    const int group = groups_.pop_digit(block);
    Coordinates x;
    STAPLER_UNROLL
    for (int mu = 0; mu < 3; ++mu) x[mu] = extents_[mu].pop_digit(block);
    x[3] = block;
    const int spread = sites_ == Sites::all ? 0 : along_y_ ? x[1] : x[0];
    x = x + origin_;
    const int found = (x[0] + x[1] + x[2] + x[3] + spread) & 1;
    const int parity = sites_ == Sites::all ? found : static_cast<int>(sites_);
    const int shift = spread + (found ^ parity);
    return {Site(geometry_, x + Coordinates{along_y_ ? 0 : shift, along_y_ ? shift : 0, 0, 0}),
            parity, group};
  }

 private:
  Geometry geometry_;
  Coordinates origin_;
  Array<Divisor, 3> extents_;
  Divisor groups_;
  int blocks_;
  Sites sites_;
  bool along_y_;
};

/// What a thread block's first warp works out for the others, which saves them more than they wait.
template <int Nc, class M>
struct SitePlan {
  using Hop = typename CoarseTerms<Nc, M>::Hop;
  /// Forwards and back in each direction.
  Array<Hop, 8> hops;
  /// Whether the hop's neighbour is a ghost.
  Array<bool, 8> leaves;
  /// The site's index in storage, and its number among the rank's own.
  int here, number, parity, group;

  STAPLER_HD void fill(const SiteBlocks& sites, const CoarseTerms<Nc, M>& terms, int block,
                       int thread) {
    if (thread >= 8) return;
    const SiteBlocks::Place place = sites(block);
    const int mu = thread / 2, back = thread % 2;
    if (terms.links) hops[thread] = terms.hop(place.x, mu, back);
    const Geometry& geometry = place.x.geometry();
    leaves[thread] = geometry.border(mu) > 0 &&
                     place.x.local(mu) == (back == 0 ? geometry.local_extents()[mu] - 1 : 0);
    if (thread > 0) return;
    number = natural_index<int>(place.x.local(), geometry.local_extents());
    here = place.x.within_rows().index();
    parity = place.parity;
    group = place.group;
  }
};

}  // namespace stapler::detail
