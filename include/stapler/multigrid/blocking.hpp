// How a lattice is cut into the blocks that become the sites of a coarser one.
#pragma once

#include "stapler/blas/pointwise.hpp"

namespace stapler {

/// A rank's `fine` extents, cut into `coarse` blocks in each direction. Where those do not divide
/// them, the blocks' sides differ by one.
struct Blocking {
  Extents fine, coarse;

  /// Blocks of one size. They must cut each extent into an even number.
  STAPLER_COLD static Blocking of_blocks(const Extents& fine, const Extents& block) {
    Blocking blocking{fine, {}};
    for (int mu = 0; mu < 4; ++mu) {
      const bool divides = block[mu] > 0 && fine[mu] % block[mu] == 0;
      blocking.coarse[mu] = divides ? fine[mu] / block[mu] : 1;
      if (blocking.coarse[mu] % 2 == 0) continue;
      std::string sides;
      for (int side = 1; side < fine[mu]; ++side)
        sides += fine[mu] % (2 * side) == 0 ? detail::concat(side > 1 ? ", " : "", side) : "";
      throw InvalidArgument(detail::concat("blocks of ", to_string(block),
                                           " do not divide the local lattice ", to_string(fine),
                                           divides ? " into an even number" : "", " in ",
                                           "xyzt"[mu], "; the sides that do are ", sides));
    }
    return blocking;
  }

  /// Even numbers of blocks whose sides are near this one. Each direction makes up for the rounding
  /// of those before it, by up to a fifth.
  STAPLER_COLD static Blocking near(const Extents& fine, double side) {
    Blocking blocking{fine, {2, 2, 2, 2}};
    double excess = 1;
    for (int mu = 0; mu < 4; ++mu) {
      const double wish = side / std::clamp(excess, 1 / 1.2, 1.2);
      int& n = blocking.coarse[mu];
      const auto too_long = [&] {
        return fine[mu] > std::min(std::sqrt(n * (n + 2.0)) * wish, 1.25 * n * side);
      };
      while (2 * (n + 2) <= fine[mu] && too_long()) n += 2;
      // The next level can halve a multiple of 4.
      if (n % 4 == 2 && fine[mu] <= 1.25 * (n - 2) * side) n -= 2;
      excess *= fine[mu] / (n * side);
    }
    // 6 cannot be halved, and too many sides of 3 cost a coarse level another iteration.
    for (int mu = 0; mu < 4 && side <= 2 && excess > std::sqrt(2.0); ++mu) {
      if (fine[mu] != 6) continue;
      blocking.coarse[mu] = 4;
      excess /= 2;
    }
    return blocking;
  }

  /// The first coordinate of block number n.
  STAPLER_HD int start(int n, int mu) const { return (n * fine[mu] + coarse[mu] - 1) / coarse[mu]; }

  /// Whether a step forwards from one of the rank's own sites leaves its block.
  STAPLER_HD bool leaves(Site x, int mu) const {
    return x.local(mu) * coarse[mu] % fine[mu] + coarse[mu] >= fine[mu];
  }

  /// The sides of the smallest block.
  STAPLER_HD Extents smallest() const {
    return array_of<4>([&](int mu) { return fine[mu] / coarse[mu]; });
  }
  STAPLER_HD Extents largest() const {
    return array_of<4>([&](int mu) { return start(1, mu); });
  }
};

/// "4x4x4x4", or "4x4x4x3 to 5x5x5x4"
inline std::string to_string(const Blocking& blocking) {
  const Extents smallest = blocking.smallest(), largest = blocking.largest();
  return to_string(smallest) + (smallest == largest ? "" : " to " + to_string(largest));
}

namespace detail {

/// What a thread of a transfer has of a vector: equally many numbers of each chirality. That is a
/// spinor, or a chunk from each half of a coarse vector.
template <class P>
struct Pieces {
  static_assert(spins_of<P> == 4 || spins_of<P> % 4 == 0,
                "multigrid coarsens spinors, and coarse vectors with a multiple of 4 colours");
  static constexpr bool coarse = spins_of<P> < 0;
  static constexpr int numbers = coarse ? 4 : 6, per_site = coarse ? chunks_of<P> / 2 : 1;
  template <class T>
  using Piece = Array<Array<Complex<T>, numbers>, 2>;

  template <class T = float>
  STAPLER_HD static Piece<T> load(const Vectors<P>& v, Spot at) {
    if constexpr (coarse) {
      return {{precision_cast<T>(v(at)),
               precision_cast<T>(v({at.site + per_site, at.parity, at.source}))}};
    } else {
      return bit_cast<Piece<T>>(precision_cast<T>(v(at)));
    }
  }

  STAPLER_HD static void store(const Vectors<P>& v, Spot at, const Piece<float>& piece) {
    if constexpr (coarse) {
      v.store(at, piece[0]);
      v.store({at.site + per_site, at.parity, at.source}, piece[1]);
    } else {
      v.store(at, bit_cast<Spinor<float>>(piece));
    }
  }
};

/// A block. Its even pieces are numbered from bounds[0], and its odd ones from bounds[1].
struct Aggregate {
  Array<int, 3> bounds;
  Coordinates place;
  /// Of the coarse site.
  int site, parity;
};

/// A rank's blocks, and the place in a field of each of their pieces.
struct Aggregates {
  const Aggregate* blocks;
  int* places;

  STAPLER_HD Spot spot(const Aggregate& block, int piece, int source) const {
    return {places[piece], piece >= block.bounds[1] ? 1 : 0, source};
  }
};

struct ListPieces {
  static constexpr int threads = 32;
  Geometry geometry;
  Blocking blocking;
  Aggregates aggregates;
  int per_site, chunks;

  STAPLER_HD void operator()(int number, int thread) const {
    const Aggregate& block = aggregates.blocks[number];
    const auto origin = array_of<4>([&](int mu) { return blocking.start(block.place[mu], mu); });
    const auto sides =
        array_of<4>([&](int mu) { return blocking.start(block.place[mu] + 1, mu) - origin[mu]; });
    // Sites 2m and 2m + 1 of a box differ in parity, whatever its sides.
    for (int n = thread; n < sides[0] * sides[1] * sides[2] * sides[3]; n += threads) {
      int rest = n;
      const Site x(geometry, origin + array_of<4>([&](int mu) {
                               const int digit = rest % sides[mu];
                               rest /= sides[mu];
                               return digit;
                             }));
      for (int i = 0; i < per_site; ++i)
        aggregates.places[block.bounds[local_parity(x)] + n / 2 * per_site + i] =
            half_index(x) * chunks + i;
    }
  }
};

/// The owner of Aggregates.
template <class Backend>
class AggregateTable {
 public:
  STAPLER_COLD AggregateTable(const Lattice<Backend>& fine, const Geometry& coarse,
                              const Blocking& blocking, int per_site, int chunks)
      : blocks_(fine.context(), coarse.local_volume()),
        places_(fine.context().template allocate<int>(std::size_t{1} * per_site *
                                                      fine.geometry().local_volume())) {
    int first = 0;
    for (int n = 0; n < coarse.local_volume(); ++n) {
      const Site x(coarse, natural_coordinates(n, blocking.coarse));
      int sites = 1;
      int corner = 0;
      for (int mu = 0; mu < 4; ++mu) {
        corner += blocking.start(x.local(mu), mu);
        sites *= blocking.start(x.local(mu) + 1, mu) - blocking.start(x.local(mu), mu);
      }
      const int even = (sites + 1 - corner % 2) / 2;
      blocks_.host[n] = {{first, first + even * per_site, first + sites * per_site},
                         x.local(),
                         half_index(x),
                         local_parity(x)};
      first += sites * per_site;
    }
    blocks_.upload();
    Backend::template launch<ListPieces::threads, 1>(
        fine.context().backend().stream(), coarse.local_volume(), ListPieces::threads,
        ListPieces{fine.geometry(), blocking, view(), per_site, chunks});
  }

  Aggregates view() const { return {blocks_.device(), places_.data()}; }

 private:
  Mirror<Backend, Aggregate> blocks_;
  Buffer<Backend, int> places_;
};

}  // namespace detail
}  // namespace stapler
