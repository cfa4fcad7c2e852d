// Flexible GCR. With a preconditioner K that may change from call to call, iteration k is
//
//   z_k = K r,  w_k = A z_k - Σ_j β_jk w_j,  r -= α_k w_k,
//
// where the w are orthogonal and α_k makes |r| least. A cycle ends by adding its z to the solution.
#pragma once

#include "stapler/solve/correction.hpp"

namespace stapler {
namespace detail::flexible {

/// For each source, a column of `length` + 2 numbers for each iteration k: β_jk, α_k and |w_k|².
struct Table {
  Complex<double>* numbers;
  int length;

  STAPLER_HD Complex<double>& beta(int source, int j, int k) const {
    return numbers[(source * length + k) * (length + 2) + j];
  }
  STAPLER_HD Complex<double>& alpha(int source, int k) const { return beta(source, length, k); }
  STAPLER_HD double& size(int source, int k) const { return beta(source, length + 1, k).re; }
};

/// What the kernels of iteration k know.
struct Position {
  Step* steps;
  Table table;
  int k;
};

struct Begin {
  Step* steps;

  STAPLER_HD void operator()(int source, const Array<double, ProductSums::values>& totals) const {
    steps[source].proceed(std::isfinite(ProductSums::read(totals, steps[source]).out_out));
  }
};

/// So many overlaps are summed in one pass.
inline constexpr int group = 4;

template <class P>
struct Overlaps {
  Position now;
  const Vectors<P>* w;
  int first;

  STAPLER_HD Array<double, 2 * group> operator()(Spot at, Site /*x*/) const {
    Array<Complex<double>, group> sums{};
    if (!now.steps[at.source].begun) return {};
    const auto latest = w[now.k](at);
    STAPLER_UNROLL
    for (int i = 0; i < group; ++i) {
      if (first + i < now.k) sums[i] = precision_cast<double>(inner(w[first + i](at), latest));
    }
    return bit_cast<Array<double, 2 * group>>(sums);
  }
};

struct SetBetas {
  Position now;
  int first;

  STAPLER_HD void operator()(int source, const Array<double, 2 * group>& sums) const {
    for (int i = 0; i < group && first + i < now.k && now.steps[source].begun; ++i) {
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
    if (!now.steps[at.source].begun) return {};
    auto rest = w[now.k](at);
    STAPLER_NO_UNROLL
    for (int j = 0; j < now.k; ++j)
      rest = add_product(rest, -precision_cast<RealOf<P>>(now.table.beta(at.source, j, now.k)),
                         w[j](at));
    const auto overlap = inner(rest, r(at));
    w[now.k].store(at, rest);
    return {norm2(rest), overlap.re, overlap.im};
  }
};

struct SetAlpha {
  Position now;

  STAPLER_HD void operator()(int source, const Array<double, 3>& sums) const {
    const Complex<double> alpha = 1 / sums[0] * Complex<double>{sums[1], sums[2]};
    if (!now.steps[source].proceed(std::isfinite(norm2(alpha)))) return;
    now.table.size(source, now.k) = sums[0];
    now.table.alpha(source, now.k) = alpha;
  }
};

template <class P>
struct Descend {
  Position now;
  Vectors<P> r, w;

  STAPLER_HD Array<double, 1> operator()(Spot at, Site /*x*/) const {
    if (!now.steps[at.source].begun) return {};
    const auto next =
        add_product(r(at), -precision_cast<RealOf<P>>(now.table.alpha(at.source, now.k)), w(at));
    r.store(at, next);
    return {{norm2(next)}};
  }
};

/// y = Σ α_j z_j, over j < k
template <class P>
struct Combine {
  Position now;
  const Vectors<P>* z;
  Vectors<CorrectionPolicy<P>> y;

  STAPLER_HD void operator()(Spot at, Site /*x*/) const {
    decltype(y(at)) sum{};
    STAPLER_NO_UNROLL
    for (int j = 0; j < now.k; ++j) {
      const auto weight = precision_cast<RealOf<P>>(now.table.alpha(at.source, j));
      if (weight.re != 0 || weight.im != 0) sum = add_product(sum, weight, z[j](at));
    }
    y.store(at, sum);
  }
};

/// A preconditioner may be costly, so the host looks at the steps after every iteration.
template <class Backend, class P>
class GcrIterations final : public CorrectingIterations<Backend, P> {
  using Field = VectorField<Backend, P>;

 public:
  using Preconditioner = std::function<void(Field&, const Field&)>;

  STAPLER_COLD GcrIterations(const Product<Backend, P>& product,
                             const Stage<Backend, spins_of<P>>& stage,
                             Preconditioner preconditioner, int length)
      : CorrectingIterations<Backend, P>(product, stage),
        preconditioner_(std::move(preconditioner)),
        length_(length),
        table_(stage.x.lattice().context(),
               std::size_t{1} * stage.x.count() * length * (length + 2)),
        views_(stage.x.lattice().context(), 2 * length) {}

  /// One cycle.
  STAPLER_OUTLINE bool run() override {
    auto& steps = this->stage_.steps;
    const Batch all = active_sources(steps);
    if (all.count == 0) return false;
    std::fill(table_.host.begin(), table_.host.end(), Complex<double>{});
    table_.upload();
    int k = 0;
    for (Batch batch = all; k < length_ && batch.count > 0; batch = active_sources(steps)) {
      iterate(batch, k++);
      steps.download();
    }
    table_.download();
    const Table table{table_.host.data(), length_};
    for (int source = all.first; source < all.first + all.count; ++source) {
      for (int i = k - 1; i > 0; --i) {
        for (int j = 0; j < i && norm2(table.alpha(source, i)) > 0; ++j)
          table.alpha(source, j) -= table.beta(source, j, i) * table.alpha(source, i);
      }
    }
    table_.upload();
    for_each_spot(this->r_, all,
                  Combine<P>{position(k), views_.device() + length_, vectors(this->y_)});
    return true;
  }

 private:
  Position position(int k) const { return {this->steps(), {table_.device(), length_}, k}; }

  STAPLER_OUTLINE void iterate(Batch batch, int k) {
    auto& r = this->r_;
    if (k == static_cast<int>(w_.size())) {
      views_.host[k] = vectors(w_.emplace_back(shaped_like<P>(r)));
      views_.host[length_ + k] = vectors(z_.emplace_back(shaped_like<P>(r)));
      views_.upload();
    }
    const Position now = position(k);
    preconditioner_(z_[k], r);
    this->multiply(w_[k], z_[k], batch, Begin{now.steps});
    for (int first = 0; first < k; first += group)
      this->update(batch, Overlaps<P>{now, views_.device(), first}, SetBetas{now, first});
    this->update(batch, Orthogonalise<P>{now, views_.device(), vectors(r)}, SetAlpha{now});
    this->update(batch, Descend<P>{now, vectors(r), vectors(w_[k])}, this->end_iteration());
  }

  Preconditioner preconditioner_;
  int length_;
  std::vector<Field> w_, z_;
  Mirror<Backend, Complex<double>> table_;
  /// Of the w, and then of the z.
  Mirror<Backend, Vectors<P>> views_;
};

struct Identity {
  template <class Field>
  void operator()(Field& out, const Field& in) const {
    copy(out, in);
  }
};

}  // namespace detail::flexible

template <class Preconditioner = detail::flexible::Identity>
class Gcr : public detail::Solver<Gcr<Preconditioner>>, public detail::CorrectingMethod {
 public:
  static constexpr const char* suspect =
      "the operator is singular, or needs longer cycles or another preconditioner";
  static constexpr int longest_cycle = 128;

  constexpr explicit Gcr(Preconditioner preconditioner = {}, int cycle = 16)
      : preconditioner_(std::move(preconditioner)), cycle_(cycle) {
    if (cycle < 1 || cycle > longest_cycle)
      throw InvalidArgument(
          detail::concat("a cycle of GCR has 1 to ", longest_cycle, " iterations, not ", cycle));
  }

  /// With k(out, in), which roughly solves A out = in. The iterations run in a precision that it
  /// takes.
  template <class Other>
  Gcr<Other> preconditioned(Other k) const {
    return Gcr<Other>(std::move(k), cycle_);
  }

  /// With a restart after so many iterations, each of which keeps two vectors.
  Gcr restarted(int cycle) const { return Gcr(preconditioner_, cycle); }

  /// Every cycle ends with a true residual.
  static detail::Trust trust(Precision precision) {
    const double limit = precision == Precision::half     ? 1e-3
                         : precision == Precision::single ? 1e-5
                                                          : 1e-13;
    return {0, 0, limit, 500};
  }

  template <class Backend, class P, class Operator>
  static constexpr bool takes =
      CorrectingMethod::takes<Backend, P, Operator> && detail::works_in<Backend, P, Preconditioner>;

  template <class P, class Operator, class Backend, int Spins>
  auto begin(const Operator& op, const detail::Stage<Backend, Spins>& stage) const {
    return std::make_unique<detail::flexible::GcrIterations<Backend, P>>(
        detail::product_of<P>(op, stage.x), stage, std::cref(preconditioner_), cycle_);
  }

 private:
  Preconditioner preconditioner_;
  int cycle_;
};

/// gcr(op, b, settings) or gcr(op, x, b, settings)
inline constexpr Gcr<> gcr;

}  // namespace stapler
