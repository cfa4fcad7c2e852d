// The clover term A = 1 + κ Σ and its inverse, with
//
//   Σ = -(csw / u0³) Σ_{mu<nu} γ_mu γ_nu (Q - Q†) / 8.
//
// Each is 1 plus a Hermitian block for each chirality. The 1 is not stored, so no bits go to it.
#pragma once

#include <array>

#include "stapler/blas/pointwise.hpp"
#include "stapler/field/halo.hpp"
#include "stapler/field/tally.hpp"
#include "stapler/gauge/field_strength.hpp"
#include "stapler/math/chiral_block.hpp"
#include "stapler/math/gamma.hpp"

namespace stapler::detail {

/// 1 + factor B on one parity. P is double, float or Half.
template <class P>
struct CloverView {
  using Real = RealOf<P>;
  using Numbers = Packing<P, 36>;
  typename Numbers::Layout records;
  Real factor;

  STAPLER_HD explicit operator bool() const { return records.data != nullptr; }

  STAPLER_HD ChiralBlock<Real> block(int site, int chirality) const {
    return bit_cast<ChiralBlock<Real>>(Numbers::unpack(records.load(site, chirality)));
  }

  STAPLER_HD void store(int site, int chirality, const ChiralBlock<double>& block) const {
    records.store(site, chirality,
                  Numbers::pack(array_cast<Real>(bit_cast<Array<double, 36>>(block))));
  }

  template <Reuse Expected = Reuse::soon>
  STAPLER_HD Spinor<Real> times(int site, const Spinor<Real>& psi) const {
    const auto part = [&](int chirality) {
      const auto words = records.template load<Expected>(site, chirality);
      const HalfSpinor<Real> h = chiral_part(psi, chirality);
      return h + factor * Numbers::scale(words) *
                     bit_cast<ChiralBlock<Real>>(Numbers::unscaled(words)).times(h);
    };
    return from_chiral_parts(part(0), part(1));
  }

  double bytes() const { return records.data ? 4 * Numbers::size : 0; }
};

template <class Links>
struct FormClover {
  Array<CloverView<double>, 2> out;
  Links u;
  double coefficient;

  STAPLER_HD void operator()(Site x, int chirality) const {
    ChiralBlock<double> block{};
    STAPLER_NO_UNROLL
    for (int plane = 0; plane < 6; ++plane) {
      const int nu = plane < 1 ? 1 : plane < 3 ? 2 : 3;
      const int mu = plane - nu * (nu - 1) / 2;
      // γ_mu γ_nu = diag(e_mu e_nu†, e_mu† e_nu). Its block is read off from two unit vectors.
      HalfSpinor<double> spin{};
      spin[0][0].re = spin[1][1].re = coefficient * gamma_block_sign(chirality == 0 ? nu : mu);
      spin = gamma_block(mu, gamma_block(nu, spin));
      const Matrix<double> colour = field_strength(u, x, mu, nu);
      STAPLER_UNROLL
      for (int n = 0; n < 36; ++n) {
        const int i = n / 6, j = n % 6;
        if (i >= j) block.add(i, j, spin[i / 3][j / 3] * colour(i % 3, j % 3));
      }
    }
    out[local_parity(x)].store(half_index(x), chirality, block);
  }

  double bytes() const { return bytes_of(out[0], u, u); }
};

struct InvertClover {
  /// Past this condition number, not four digits of the inverse are right.
  static constexpr double worst_condition = 1e12;
  Array<CloverView<double>, 2> out, in;
  Tally* singular;

  STAPLER_HD static double size(const ChiralBlock<double>& block) {
    double sum = 0;
    STAPLER_UNROLL
    for (const double real : bit_cast<Array<double, 36>>(block).items) sum += real * real;
    return std::sqrt(sum);
  }

  STAPLER_HD void operator()(Site x, int chirality) const {
    const CloverView<double>& term = in[local_parity(x)];
    const ChiralBlock<double> block = term.block(half_index(x), chirality);
    const ChiralBlock<double> inverse = block.inverse_near_one(term.factor);
    if (!((1 + std::fabs(term.factor) * size(block)) * size(inverse) < worst_condition))
      singular->add(x, chirality);
    out[local_parity(x)].store(half_index(x), chirality, inverse);
  }

  double bytes() const { return bytes_of(out[0], in[0]); }
};

template <class P>
struct NarrowClover {
  Array<CloverView<P>, 2> out;
  Array<CloverView<double>, 2> in;

  STAPLER_HD void operator()(Site x, int chirality) const {
    const int parity = local_parity(x), site = half_index(x);
    out[parity].store(site, chirality, in[parity].block(site, chirality));
  }

  double bytes() const { return bytes_of(out[0], in[0]); }
};

template <class P>
struct ApplyClover {
  Vectors<P> out, in;
  Array<CloverView<typename VectorFormat<P>::Plain>, 2> clover;

  STAPLER_HD void operator()(Spot at, Site /*x*/) const {
    out.store(at, clover[at.parity] ? clover[at.parity].times(at.site, in(at)) : in(at));
  }

  double bytes(int sources) const { return 2 * bytes_of(clover[0]) + sources * bytes_of(out, in); }
};

/// Two blocks for each site: in double, and in each lower precision when that is first used.
template <class Backend>
class CloverField {
 public:
  /// Σ
  template <class Links>
  STAPLER_COLD CloverField(const Links& links, double coefficient) : lattice_(links.lattice()) {
    exchange_halo(links, {1, Corners::yes}, lattice_.context().backend().stream(),
                  HaloPrecision::as_field);
    for_each_block(FormClover<decltype(stencil_view(links))>{allocate<double>(),
                                                             stencil_view(links), -coefficient},
                   stencil_order);
  }

  /// (1 + κ Σ)⁻¹ - 1
  STAPLER_COLD CloverField(const CloverField& sigma, double kappa) : lattice_(sigma.lattice_) {
    const DeviceCounts<Backend, Tally> counts(lattice_.context());
    for_each_block(InvertClover{allocate<double>(), sigma.view<double>(kappa), counts.get()});
    const Tally singular = counts.read();
    if (singular.count == 0) return;
    throw InvalidArgument(concat("the clover term is singular at kappa = ", kappa, ": ",
                                 singular.count, " of its blocks have no inverse, the first at ",
                                 singular.first_site(lattice_.geometry())));
  }

  /// 1 + factor times this field, by parity.
  template <class P>
  STAPLER_OUTLINE Array<CloverView<P>, 2> view(double factor) const {
    if constexpr (!std::is_same_v<P, double>) {
      if (!data_[level_of<P>].data())
        for_each_block(NarrowClover<P>{allocate<P>(), view<double>(1)});
    }
    Array<CloverView<P>, 2> views;
    for (int parity = 0; parity < 2; ++parity)
      views[parity] = {{data_[level_of<P>].data() + parity * words<P>(), 2},
                       static_cast<RealOf<P>>(factor)};
    return views;
  }

 private:
  template <class P>
  std::size_t words() const {
    return Packing<P, 36>::Layout::words(lattice_.geometry(), 2);
  }

  template <class P>
  Array<CloverView<P>, 2> allocate() const {
    data_[level_of<P>] = lattice_.context().template allocate<std::uint32_t>(2 * words<P>());
    return view<P>(1);
  }

  template <class Functor>
  void for_each_block(const Functor& functor, const SiteOrder& order = SiteOrder::natural()) const {
    for_each<2, BlockShape<64, 2>>(lattice_, functor, {order});
  }

  Lattice<Backend> lattice_;
  mutable std::array<Buffer<Backend, std::uint32_t>, 3> data_;
};

}  // namespace stapler::detail
