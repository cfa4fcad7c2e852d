// The coarse operator on many sources, with 16-bit matrices, on tensor cores.
#pragma once

#include "stapler/backend/tensor.hpp"
#include "stapler/multigrid/coarse_terms.hpp"

namespace stapler::detail {

/// A thread block takes a site and up to 16 sources. A warp takes a direction's two hops, and a
/// share of the columns of X.
///
/// The product is a real one, whose inner index runs over (column, re or im), so that a pair is one
/// complex element. Its columns are (source, re or im). Rows and inner indices may be dealt to the
/// lanes in any order, so each lane takes two rows and four columns of one stored block, for a
/// matrix and for its adjoint alike.
template <int Nc, class P>
struct CoarseTensorProduct {
  using Matrix = StoredMatrix<Nc, Half>;
  static constexpr int threads = 128, phases = 3, resident = 3, width = 16;
  /// Of 16 rows or columns, and of four sources.
  static constexpr int bands = Nc / 8, quads = width / 4;
  using Sums = Array<Array<Array<float, 4>, quads>, bands>;

  struct Tile {
    /// [warp][band][quad][lane]
    alignas(16) Array<Array<Array<Array<Array<float, 4>, 32>, quads>, bands>, 4> sums;
    SitePlan<Nc, Half> plan;
  };

  SiteBlocks sites;
  CoarseWork<Nc, Half, P> work;
  Batch batch;

  STAPLER_HD void operator()(Tile& tile, int block, int phase, int thread) const {
    if (phase == 0) return tile.plan.fill(sites, work.terms, block, thread);
    const Batch mine{batch.first + width * tile.plan.group, batch.count - width * tile.plan.group};
    phase == 1 ? multiply(tile, mine, same_in_warp(thread / 32), thread % 32)
               : deliver(tile, mine, thread);
  }

 private:
  using Hop = typename CoarseTerms<Nc, Half>::Hop;

  STAPLER_HD void multiply(Tile& tile, Batch mine, int warp, int lane) const {
    const CoarseTerms<Nc, Half>& terms = work.terms;
    const SitePlan<Nc, Half>& plan = tile.plan;
    Sums sums{};
    // Terms 0 and 1 are the hops, and 2 and 3 are X and its adjoint.
    STAPLER_NO_UNROLL
    for (int term = terms.links ? 0 : 2; term < (terms.site ? 4 : 2); ++term) {
      if (term >= 2 && !terms.symmetric && (term == 3) != terms.dagger) continue;
      const Hop hop = term < 2 ? plan.hops[2 * warp + term]
                               : Hop{terms.site.at(plan.number), plan.here, term == 3};
      const int parity = term < 2 ? 1 - plan.parity : plan.parity;
      const int first = term < 2 ? 0 : term == 2 ? warp : 3 - warp;
      STAPLER_NO_UNROLL
      for (int band = first; band < bands; band += term < 2 ? 1 : 4)
        add_band(sums, hop, parity, band, mine, lane);
    }
    STAPLER_UNROLL
    for (int n = 0; n < bands * quads; ++n)
      tile.sums[warp][n / quads][n % quads][lane] = sums[n / quads][n % quads];
  }

  STAPLER_HD void deliver(const Tile& tile, Batch mine, int thread) const {
    STAPLER_NO_UNROLL
    for (int n = thread; n < width * Nc / 2; n += threads) {
      const int chunk = n % (Nc / 2), source = n / (Nc / 2);
      if (source >= mine.count) break;
      Array<Array<float, 4>, 2> sum{};
      STAPLER_UNROLL
      for (int i = 0; i < 8; ++i)
        sum[i % 2] =
            sum[i % 2] +
            tile.sums[i / 2][chunk / 4][source / 4][8 * (chunk % 4) + 4 * (i % 2) + source % 4];
      work.finish(tile.plan.parity, tile.plan.here, chunk, mine.first + source,
                  bit_cast<Chunk<float>>(sum));
    }
  }

  /// A lane's elements [band][row][column] of what multiplies a chunk of the vectors, unconjugated.
  template <bool Adjoint, bool Hermitian>
  STAPLER_HD static auto elements(std::uint32_t* data, int chunk, int g) {
    const Matrix matrix{data, Hermitian};
    return array_of<bands>([&](int band) {
      const int i = Adjoint ? chunk : 4 * band + g / 2, j = Adjoint ? 4 * band + g / 2 : chunk;
      Array<Words<4>, 2> words{};
      STAPLER_UNROLL
      for (int n = 0; n < (Adjoint ? 4 : 2) && matrix.has(i, j); ++n) {
        if constexpr (Adjoint) {
          const Words<2> pair = matrix.template read<2>(i, j, n, g % 2);
          words[0][n] = pair[0];
          words[1][n] = pair[1];
        } else {
          words[n] = matrix.template read<4>(i, j, 2 * (g % 2) + n);
        }
      }
      return words;
    });
  }

  /// Adds what one band of the vectors' elements gives.
  STAPLER_HD void add_band(Sums& sums, const Hop& hop, int parity, int band, Batch mine,
                           int lane) const {
    const int g = lane / 4, chunk = 4 * band + lane % 4;
    const auto vectors = array_of<quads>([&](int quad) {
      const int source = 4 * quad + g / 2;
      return work.unsigned_input(parity, hop.there, chunk,
                                 mine.first + (source < mine.count ? source : 0));
    });
    std::uint32_t* const data = hop.matrix.data;
    const auto words = hop.matrix.hermitian
                           ? (hop.adjoint ? elements<true, true>(data, chunk, g)
                                          : elements<false, true>(data, chunk, g))
                           : (hop.adjoint ? elements<true, false>(data, chunk, g)
                                          : elements<false, false>(data, chunk, g));
    const float sign = work.input_sign(4 * chunk);
    const float on_diagonal = sign * hop.matrix.fixed_scale(true),
                elsewhere = sign * hop.matrix.fixed_scale(false);

    // Against the conjugate of an element, (v.re, v.im) gives the product's real part, and (v.im,
    // -v.re) the other.
    STAPLER_UNROLL
    for (int k = 0; k < 4; k += 2) {
      const auto b = array_of<quads>([&](int quad) {
        return array_of<2>([&](int i) {
          const Complex<float> v = vectors[quad][k + i];
          return SplitPair(g % 2 == 0 ? v.re : v.im, g % 2 == 0 ? v.im : -v.re);
        });
      });
      STAPLER_UNROLL
      for (int out = 0; out < bands; ++out) {
        const float scale = 4 * out + g / 2 == chunk ? on_diagonal : elsewhere;
        const auto a = array_of<4>([&](int i) {
          const Complex<float> z =
              Matrix::template fixed_number<float>(words[out][i % 2][k + i / 2]);
          return SplitPair(scale * z.re, (hop.adjoint ? scale : -scale) * z.im);
        });
        add_tensor_products(sums[out], a, b);
      }
    }
  }
};

}  // namespace stapler::detail
