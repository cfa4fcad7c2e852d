// The K-cycle. Each level works on the even-odd form K = 1 - H² of its M = A (1 - H), where A is
// the site term. K z = r on the even sites is M z = A r with a source that has no odd ones, so
//
//   c = ω P Mc⁻¹ R A r,   z = c + p(H²) (r - K c)
//
// roughly solves it, with a few iterations of GCR for Mc⁻¹. The smoother p is a polynomial that the
// set-up has fitted, so it takes no sums and no pass besides the operator's own.
//
// A few iterations cannot find a mode far below the others. So for light quarks the coarsest level
// keeps its lowest modes V, and has c = V (V† K V)⁻¹ V† r.
#pragma once

#include "stapler/multigrid/choices.hpp"
#include "stapler/multigrid/galerkin.hpp"
#include "stapler/multigrid/overlaps.hpp"
#include "stapler/solve/gcr_basis.hpp"

namespace stapler::detail {

/// The coefficients, from the constant on.
using Polynomial = std::vector<double>;

template <class Backend, int Nc, class Operator>
struct Level;

template <class Backend, int Nc>
using FineLevel = Level<Backend, Nc, WilsonOperator<Backend>>;
template <class Backend, int Nc>
using CoarseLevel = Level<Backend, Nc, CoarseOperator<Backend, Nc, Half>>;

/// One level's operator, and all below it.
template <class Backend, int Nc, class Operator>
struct Level {
  using Policy = std::conditional_t<std::is_same_v<Operator, WilsonOperator<Backend>>,
                                    WithSpins<4, Half>, WithSpins<coarse_kind(Nc), float>>;
  using Field = VectorField<Backend, Policy>;

  Level(const Operator& dirac, const MultigridLevel& choices)
      : op(dirac), schur(dirac.schur()), chosen(choices) {}

  Operator op;
  decltype(op.schur()) schur;
  MultigridLevel chosen;
  /// These three are fitted.
  Polynomial smoother;
  double rate = 0;
  int iterations = 0;
  /// Both are null on the coarsest level.
  std::shared_ptr<const Transfer<Backend, Nc, Policy>> transfer;
  std::unique_ptr<CoarseLevel<Backend, Nc>> coarser;

  /// V, K V, and the U with U† = (V† K V)⁻¹ V†.
  struct LowModes {
    Field v, kv, u;
  };
  std::unique_ptr<const LowModes> low;

  bool corrects() const { return coarser || low; }

  /// out = a own + b H² in, by way of `odd`. The output may be either of the others.
  STAPLER_OUTLINE void two_hops(Field& out, double a, const Field* own, double b, const Field& in,
                                Field& odd) const {
    schur.hop(odd, 0, nullptr, 1, in);
    schur.hop(out, a, own, b, odd);
  }

  /// out = p(H²) in by Horner's rule, for a p that is not constant.
  STAPLER_OUTLINE void polynomial(Field& out, const Polynomial& p, const Field& in,
                                  Field& odd) const {
    const int top = static_cast<int>(p.size()) - 1;
    two_hops(out, p[top - 1], &in, p[top], in, odd);
    for (int k = top - 2; k >= 0; --k) two_hops(out, p[k], &in, 1, out, odd);
  }
};

template <class Backend, int Nc>
class CoarseSolver;

/// The work space of a level's cycle, for so many sources on the even sites.
template <class Backend, int Nc, class Operator>
class Cycle {
  using Here = Level<Backend, Nc, Operator>;
  using Field = typename Here::Field;
  static constexpr bool finest = std::is_same_v<Here, FineLevel<Backend, Nc>>;

 public:
  STAPLER_COLD Cycle(const Here& level, int count)
      : odd(level.op.lattice(), count, Sites::odd),
        level_(level),
        correction_(level.op.lattice(), level.corrects() ? count : 0, Sites::even),
        rest_(level.op.lattice(), level.corrects() ? count : 0, Sites::even),
        smoothed_(level.op.lattice(), count, Sites::even) {
    if (level.coarser)
      coarser_ = std::make_unique<CoarseSolver<Backend, Nc>>(*level.coarser, count);
    if (level.low) overlaps_.emplace(rest_, Nc);
    // The coarse levels' kernels are shorter than their launches.
    if (finest && coarser_ && !odd.lattice().geometry().partitioned()) coarser_->record();
  }

  /// Free between calls.
  Field odd;

  int count() const { return odd.count(); }

  /// r - K c
  STAPLER_OUTLINE const Field& corrected(const Field& r) {
    if (overlaps_) {
      overlaps_->find(level_.low->u, 0, r, all_of(r));
      overlaps_->add(correction_, 0, r, 1, level_.low->v, 0, all_of(r));
      overlaps_->add(rest_, 1, r, -1, level_.low->kv, 0, all_of(r));
      return rest_;
    }
    if (!coarser_) return r;  // NOLINT(bugprone-return-const-ref-from-parameter): a named field
    level_.op.clover(rest_, r);
    level_.transfer->to_coarse(coarser_->source, rest_);
    coarser_->solve();
    level_.transfer->to_fine(correction_, coarser_->solution);
    axpby(rest_, 1, r, -weight(), correction_);
    level_.two_hops(rest_, 1, &rest_, weight(), correction_, odd);
    return rest_;
  }

  /// z is roughly K⁻¹ r, and may be r.
  template <class P>
  STAPLER_OUTLINE void operator()(VectorField<Backend, P>& z, const VectorField<Backend, P>& r) {
    const Field* rest = &smoothed_;
    if constexpr (std::is_same_v<P, typename Here::Policy>) {
      rest = &corrected(r);
    } else {
      if (!narrow_) narrow_.emplace(shaped_like<typename Here::Policy>(r));
      copy(*narrow_, r);
      rest = &corrected(*narrow_);
    }
    const Polynomial& p = level_.smoother;
    if (p.size() > 1) level_.polynomial(smoothed_, p, *rest, odd);
    axpby(z, p.size() > 1 ? 1 : p[0], p.size() > 1 ? smoothed_ : *rest, weight(),
          level_.corrects() ? correction_ : *rest);
  }

 private:
  /// ω. A rough coarse solve falls short, and these factors save a tenth of the iterations.
  double weight() const { return coarser_ ? (finest ? 1.15 : 1.3) : overlaps_ ? 1 : 0; }

  const Here& level_;
  Field correction_, rest_, smoothed_;
  std::optional<Field> narrow_;
  std::optional<Overlaps<Backend, typename Here::Policy>> overlaps_;
  std::unique_ptr<CoarseSolver<Backend, Nc>> coarser_;
};

/// Roughly solves M solution = source on a coarse level. The number of iterations is fixed, so the
/// host never has to look at them.
template <class Backend, int Nc>
class CoarseSolver {
  using Here = CoarseLevel<Backend, Nc>;
  using Field = typename Here::Field;

 public:
  STAPLER_COLD CoarseSolver(const Here& level, int count)
      : source(level.op.lattice(), count),
        solution(level.op.lattice(), count),
        level_(level),
        residual_(level.op.lattice(), count, Sites::even),
        cycle_(level, count),
        basis_(residual_, level.iterations, nullptr) {
    basis_.reserve(basis_.length());
  }

  /// A solve spoils the source.
  Field source, solution;

  void solve() { recorded_ ? recorded_() : iterate(); }
  void record() {
    recorded_ = source.lattice().context().backend().record([this] { iterate(); });
  }

 private:
  STAPLER_OUTLINE void iterate() {
    const Batch all = all_of(source);
    level_.op.clover_inverse(source, source);
    level_.schur.hop(residual_, 1, &source, 1, source);
    for (int k = 0; k < basis_.length(); ++k) {
      if (k > 0) for_each_spot(residual_, all, basis_.descent(k - 1));
      cycle_(basis_.z(k), residual_);
      level_.two_hops(basis_.w(k), 1, &basis_.z(k), -1, basis_.z(k), cycle_.odd);
      basis_.orthogonalise(k, all);
    }
    basis_.combine(solution, basis_.length(), all);
    level_.schur.hop(cycle_.odd, 1, &source, 1, solution);
    copy(solution, cycle_.odd);
  }

  const Here& level_;
  Field residual_;
  Cycle<Backend, Nc, CoarseOperator<Backend, Nc, Half>> cycle_;
  flexible::Basis<Backend, typename Here::Policy> basis_;
  std::function<void()> recorded_;
};

}  // namespace stapler::detail
