// What the solvers ask of an operator A, which must be Hermitian and positive.
//
// It is enough to be callable as op(out, in), on vector fields in double and, for speed, in float
// or Half too. The library's operators instead have a Stepper<P>, whose two calls fuse A with the
// algebra of an iteration, take their scalars from device memory, and never wait for the host.
#pragma once

#include "stapler/blas/pointwise.hpp"

namespace stapler::detail {

/// One source's scalars, in device memory. Kernels pass over a source that is not active.
struct Step {
  double alpha = 0, shift = 0;
  bool active = false;
  /// Whether the present iteration has begun, and so must be ended.
  bool begun = false;
  /// Whether the operator was found not to be positive.
  bool broken = false;
  int iterations = 0;
  double beta = 0;
  /// |r|², its largest value since the last true residual, and the value at which to stop.
  double rr = 0, peak = 0, stop = 0;
  /// The inner vectors count in this unit, a power of two near the residual, so that no scale of
  /// the source is beyond their range.
  double unit = 1;
  /// The largest 1 / alpha, which is of the order of the largest eigenvalue.
  double stiffness = 0;
  /// Of the directions that are yet to be added to the solution.
  Array<double, 8> alphas{};
};

/// What a stepper's call works on.
template <class Backend>
struct Selection {
  Batch batch;
  const Step* steps;
  /// Takes one number for each source, unless it is null.
  RowSums<Backend>* sums;
  Precision halo = Precision::full;
};

template <class P>
struct Curvature {
  Vectors<P> p, product;
  const Step* steps;

  STAPLER_HD Array<double, 1> operator()(Spot at, Site /*x*/) const {
    const auto v = p.wide(at);
    return {{inner(v, product.wide(at)).re + steps[at.source].shift * norm2(v)}};
  }
};

template <class P>
struct Descend {
  Vectors<P> r, p, product;
  const Step* steps;

  STAPLER_HD Array<double, 1> operator()(Spot at, Site /*x*/) const {
    const Step& step = steps[at.source];
    if (!step.active) return {};
    const auto next = r.wide(at) - step.alpha * (product.wide(at) + step.shift * p.wide(at));
    r.store(at, next);
    return {{norm2(next)}};
  }
};

/// The stepper of an operator that can only be applied.
template <class Backend, class P, class Operator>
class PlainStepper {
 public:
  static constexpr bool recordable = false;

  PlainStepper(const Operator& op, const VectorStore<Backend>& shape)
      : op_(op), product_(shaped_like<P>(shape)) {}

  /// Begins to apply the operator, and sums p†(A + shift)p.
  void curvature(const VectorField<Backend, P>& p, const Selection<Backend>& which) {
    op_(product_, p);
    if (which.sums)
      for_each_spot(p, which.batch, Curvature<P>{vectors(p), vectors(product_), which.steps},
                    which.sums);
  }

  /// After curvature(p): r -= alpha (A + shift) p, and sums |r|².
  void descend(VectorField<Backend, P>& r, const VectorField<Backend, P>& p,
               const Selection<Backend>& which) {
    for_each_spot(p, which.batch,
                  Descend<P>{vectors(r), vectors(p), vectors(product_), which.steps}, which.sums);
  }

 private:
  const Operator& op_;
  VectorField<Backend, P> product_;
};

template <class Operator, class = void>
inline constexpr bool has_steppers = false;
template <class Operator>
inline constexpr bool
    has_steppers<Operator, std::void_t<typename Operator::template Stepper<double>>> = true;

template <class Backend, class P, class Operator>
inline constexpr bool works_in = std::disjunction_v<
    std::bool_constant<has_steppers<Operator>>,
    std::is_invocable<const Operator&, VectorField<Backend, P>&, const VectorField<Backend, P>&>>;

template <class Backend, class P, class Operator, bool = has_steppers<Operator>>
struct ChooseStepper {
  using Type = PlainStepper<Backend, P, Operator>;
};
template <class Backend, class P, class Operator>
struct ChooseStepper<Backend, P, Operator, true> {
  using Type = typename Operator::template Stepper<P>;
};

template <class Backend, class P, class Operator>
using StepperFor = typename ChooseStepper<Backend, P, Operator>::Type;

}  // namespace stapler::detail
