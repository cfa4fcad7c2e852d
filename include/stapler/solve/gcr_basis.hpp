// The recurrence of flexible GCR. With a preconditioner K that may change from call to call,
// iteration k is
//
//   z_k = K r,  w_k = A z_k - Σ_j β_jk w_j,  r -= α_k w_k,
//
// where the w are orthogonal and α_k makes |r| least. A cycle ends with a sum of its z.
#pragma once

#include "stapler/solve/step.hpp"

namespace stapler::detail::flexible {

/// For each source, a column of `length` + 2 numbers for each iteration k: β_jk, the weight of z_k,
/// α_k and |w_k|².
struct Table {
  Complex<double>* numbers;
  int length;

  STAPLER_HD Complex<double>& beta(int source, int j, int k) const {
    return numbers[(source * length + k) * (length + 2) + j];
  }
  STAPLER_HD Complex<double>& alpha(int source, int k) const { return beta(source, length, k); }
  STAPLER_HD Complex<double>& weight(int source, int k) const { return beta(source, k, k); }
  STAPLER_HD double& size(int source, int k) const { return beta(source, length + 1, k).re; }
};

/// What the kernels of iteration k know. Without steps, all sources take every iteration.
struct Position {
  Step* steps;
  Table table;
  int k;

  STAPLER_HD bool takes(int source) const { return !steps || steps[source].begun; }
};

/// So many overlaps are summed in one pass.
inline constexpr int group = 4;

template <class P>
struct SumBetas {
  Position now;
  const Vectors<P>* w;
  int first;

  STAPLER_HD Array<double, 2 * group> operator()(Spot at, Site /*x*/) const {
    Array<Complex<double>, group> sums{};
    if (!now.takes(at.source)) return {};
    const auto latest = w[now.k](at);
    STAPLER_UNROLL
    for (int i = 0; i < group; ++i) {
      if (first + i < now.k) sums[i] = precision_cast<double>(inner(w[first + i](at), latest));
    }
    return bit_cast<Array<double, 2 * group>>(sums);
  }

  double bytes() const { return vector_bytes<P> * (1 + std::min(now.k - first, group)); }
};

struct SetBetas {
  Position now;
  int first;

  STAPLER_HD void operator()(int source, const Array<double, 2 * group>& sums) const {
    for (int i = 0; i < group && first + i < now.k && now.takes(source); ++i) {
      now.table.beta(source, first + i, now.k) =
          1 / now.table.size(source, first + i) * Complex<double>{sums[2 * i], sums[2 * i + 1]};
    }
  }
};

template <class P>
struct Orthogonalise {
  Position now;
  const Vectors<P>* w;
  Vectors<P> r;

  STAPLER_HD Array<double, 3> operator()(Spot at, Site /*x*/) const {
    if (!now.takes(at.source)) return {};
    auto rest = w[now.k](at);
    STAPLER_NO_UNROLL
    for (int j = 0; j < now.k; ++j)
      rest = add_product(rest, -precision_cast<RealOf<P>>(now.table.beta(at.source, j, now.k)),
                         w[j](at));
    const auto overlap = inner(rest, r(at));
    w[now.k].store(at, rest);
    return {norm2(rest), overlap.re, overlap.im};
  }

  double bytes() const { return (now.k + 3) * bytes_of(r); }
};

struct SetAlpha {
  Position now;

  STAPLER_HD void operator()(int source, const Array<double, 3>& sums) const {
    const Complex<double> alpha = 1 / sums[0] * Complex<double>{sums[1], sums[2]};
    const bool finite = std::isfinite(norm2(alpha));
    const bool sound = now.steps ? now.steps[source].proceed(finite) : finite;
    now.table.size(source, now.k) = sound ? sums[0] : HUGE_VAL;
    now.table.alpha(source, now.k) = sound ? alpha : Complex<double>{};
  }
};

template <class P>
struct Descend {
  Position now;
  Vectors<P> r, w;

  STAPLER_HD Array<double, 1> operator()(Spot at, Site /*x*/) const {
    if (!now.takes(at.source)) return {};
    const auto next =
        add_product(r(at), -precision_cast<RealOf<P>>(now.table.alpha(at.source, now.k)), w(at));
    r.store(at, next);
    return {{norm2(next)}};
  }

  double bytes() const { return bytes_of(r, r, w); }
};

/// Turns the α, which belong to the orthogonal w, into the weights of the z, and clears them.
struct Substitute {
  Position now;
  Batch batch;

  STAPLER_HD void operator()(int block, int /*thread*/) const {
    const int source = batch.first + block;
    for (int i = now.k - 1; i >= 0; --i) {
      Complex<double> weight = now.table.alpha(source, i);
      for (int j = i + 1; j < now.k; ++j) {
        const Complex<double> later = now.table.weight(source, j);
        if (norm2(later) > 0) weight -= now.table.beta(source, i, j) * later;
      }
      now.table.weight(source, i) = weight;
      now.table.alpha(source, i) = {};
    }
  }
};

/// y = the weighted sum of z_j, over j < k
template <class P>
struct Combine {
  Position now;
  const Vectors<P>* z;
  Vectors<PolicyFor<spins_of<P>, RealOf<P>>> y;

  STAPLER_HD void operator()(Spot at, Site /*x*/) const {
    decltype(y(at)) sum{};
    STAPLER_NO_UNROLL
    for (int j = 0; j < now.k; ++j) {
      const auto weight = precision_cast<RealOf<P>>(now.table.weight(at.source, j));
      if (weight.re != 0 || weight.im != 0) sum = add_product(sum, weight, z[j](at));
    }
    y.store(at, sum);
  }

  double bytes() const { return vector_bytes<P> * now.k + bytes_of(y); }
};

/// The vectors and scalars of a cycle of up to `length` iterations on the residual r. On one rank
/// its steps only queue kernels.
template <class Backend, class P>
class Basis {
  using Field = VectorField<Backend, P>;

 public:
  STAPLER_COLD Basis(Field& r, int length, Step* steps)
      : r_(r),
        steps_(steps),
        length_(length),
        table_(r.lattice().context(), std::size_t{1} * r.count() * length * (length + 2)),
        views_(r.lattice().context(), 2 * length),
        sums_(sums_for(r, 2 * group * r.count())) {
    table_.upload();
  }

  int length() const { return length_; }

  /// Makes the vectors of so many iterations.
  STAPLER_OUTLINE void reserve(int iterations) {
    if (iterations <= static_cast<int>(w_.size())) return;
    for (int k = static_cast<int>(w_.size()); k < iterations; ++k) {
      views_.host[k] = vectors(w_.emplace_back(shaped_like<P>(r_)));
      views_.host[length_ + k] = vectors(z_.emplace_back(shaped_like<P>(r_)));
    }
    views_.upload();
  }

  /// Whether every rank has room for those, and for as much again as one iteration takes.
  STAPLER_OUTLINE bool fits(int iterations) const {
    if (iterations <= static_cast<int>(w_.size())) return true;
    const std::size_t needed = 2 * (iterations + 1 - w_.size()) * r_.bytes();
    return r_.lattice().ranks().sum(needed > r_.lattice().context().memory().spare() ? 1 : 0) == 0;
  }

  Field& z(int k) { return z_[k]; }
  Field& w(int k) { return w_[k]; }

  /// Given w(k) = A z(k), finds w_k and α_k.
  STAPLER_OUTLINE void orthogonalise(int k, Batch batch) {
    const Position now = position(k);
    for (int first = 0; first < k; first += group) {
      for_each_spot(r_, batch, SumBetas<P>{now, views_.device(), first}, &sums_);
      sums_.template finish<2 * group>(batch, SetBetas{now, first});
    }
    for_each_spot(r_, batch, Orthogonalise<P>{now, views_.device(), vectors(r_)}, &sums_);
    sums_.template finish<3>(batch, SetAlpha{now});
  }

  /// The kernel that then updates r, and gives |r|².
  Descend<P> descent(int k) const { return {position(k), vectors(r_), vectors(w_[k])}; }

  /// Ends a cycle of k iterations, with its solution on the sites of r.
  STAPLER_OUTLINE void combine(FieldOf<Backend, spins_of<P>, RealOf<P>>& y, int k, Batch batch) {
    Backend::template launch<32, 1>(r_.lattice().context().backend().stream(), batch.count, 1,
                                    Substitute{position(k), batch});
    for_each_spot(r_, batch, Combine<P>{position(k), views_.device() + length_, vectors(y)});
  }

 private:
  Position position(int k) const { return {steps_, {table_.device(), length_}, k}; }

  Field& r_;
  Step* steps_;
  int length_;
  std::vector<Field> w_, z_;
  Mirror<Backend, Complex<double>> table_;
  /// Of the w, and then of the z.
  Mirror<Backend, Vectors<P>> views_;
  RowSums<Backend> sums_;
};

}  // namespace stapler::detail::flexible
