// Projection of links onto U(3) or SU(3).
#pragma once

#include <utility>

#include "stapler/field/link_field.hpp"
#include "stapler/field/tally.hpp"
#include "stapler/math/polar.hpp"

namespace stapler {

/// When a link may, or must, take the slow and careful way.
enum class Svd { never, when_needed, always };

/// W = V Q^(-1/2) with Q = V†V. The defaults are MILC's.
struct UnitarizeSettings {
  /// Q's eigenvalues count as equal below this squared relative spread.
  double degenerate_threshold = 1e-14;
  /// A link fails if an element of |W†W - 1| is larger.
  double max_error = 1e-10;
  Svd svd = Svd::when_needed;
  /// The SVD is needed if the eigenvalues' product misses det Q by this fraction,
  double svd_relative_error = 1e-8;
  /// or if det Q is smaller than this.
  double svd_absolute_error = 1e-8;
};

/// Counts of links, over all ranks: those that took the SVD, and those with no projection.
struct UnitarizeReport {
  std::int64_t svd_count = 0;
  std::int64_t failures = 0;
};

/// Some links have no unitary projection. The message names the first.
struct UnitarizeError : InvalidLinks {
  UnitarizeError(const std::string& message, UnitarizeReport counts)
      : InvalidLinks(message), report(counts) {}
  UnitarizeReport report;
};

namespace detail {

struct UnitarizeCounts {
  Counter svd;
  Tally failed;

  friend UnitarizeCounts operator+(UnitarizeCounts a, UnitarizeCounts b) {
    return {a.svd + b.svd, a.failed + b.failed};
  }
};

/// A view that unitarizes each link on its way into `out`, so it can end any kernel.
template <class Out>
struct Unitarizing {
  Out out;
  UnitarizeSettings settings;
  UnitarizeCounts* counts;

  template <class T>
  STAPLER_HD void store(Site x, int mu, const Matrix<T>& link) const {
    const auto v = precision_cast<double>(link);
    const auto q = hermitian_product(adjoint(v), v);
    const auto g = hermitian_eigenvalues(q, settings.degenerate_threshold);
    const double det = hermitian_determinant(q);
    const bool conditioned =
        det >= settings.svd_absolute_error &&
        std::fabs(g[0] * g[1] * g[2] - det) <= settings.svd_relative_error * det;
    const bool needs_svd =
        settings.svd == Svd::always || (settings.svd != Svd::never && !conditioned);
    const auto w = v * inverse_sqrt(q, g);
    const double allowed = settings.max_error < rounding ? settings.max_error : rounding;
    if (needs_svd || !(hermitian_norm2(unitarity_defect(w)) <= allowed * allowed)) {
      rescue(x, mu, link, needs_svd);
    } else {
      finish(x, mu, w);
    }
  }

  double bytes() const { return bytes_of(out); }

 private:
  /// Results are unitary to this whatever max_error allows, or codecs would not round-trip them.
  static constexpr double rounding = std::is_same_v<typename Out::Real, double> ? 3e-14 : 1e-10;

  STAPLER_HD void finish(Site x, int mu, const Matrix<double>& w) const {
    if constexpr (is_within<typename Out::Group, SU3>) {
      out.store(x, mu, reunitarized(with_unit_determinant(w)));
    } else {
      out.store(x, mu, w);
    }
  }

  template <class T>
  STAPLER_HD_COLD void rescue(Site x, int mu, Matrix<T> link, bool needs_svd) const {
    const auto v = precision_cast<double>(link);
    const auto q = hermitian_product(adjoint(v), v);
    auto w = v * inverse_sqrt(q, hermitian_eigenvalues(q, settings.degenerate_threshold));
    double error = unitarity_error(w);
    if (needs_svd || (settings.svd != Svd::never && !(error <= settings.max_error))) {
      atomic_increment(counts->svd);
      w = polar_by_svd(v);
      error = unitarity_error(w);
    }
    if (!(error <= settings.max_error)) counts->failed.add(x, mu);
    finish(x, mu, polished(w));
  }
};

/// The counters of one unitarization, from before its kernel to the verdict.
template <class Backend>
class Unitarization {
 public:
  Unitarization(const Lattice<Backend>& lattice, const UnitarizeSettings& settings)
      : geometry_(lattice.geometry()), settings_(checked(settings)), counts_(lattice.context()) {}

  template <class Out>
  Unitarizing<Out> into(const Out& out) const {
    static_assert(is_within<typename Out::Group, U3>, "the output must be a U3 or SU3 field");
    return {out, settings_, counts_.get()};
  }

  /// After this, report() does not wait for kernels that are queued later.
  void close() { counts_.close(); }

  STAPLER_COLD UnitarizeReport report() const {
    const UnitarizeCounts counts = counts_.read();
    const UnitarizeReport report{static_cast<std::int64_t>(counts.svd),
                                 static_cast<std::int64_t>(counts.failed.count)};
    if (report.failures == 0) return report;
    throw UnitarizeError(
        concat("unitarization failed on ", report.failures, " link(s), first at ",
               counts.failed.first(geometry_), ": singular, not finite, or not unitary to ",
               settings_.max_error, settings_.svd == Svd::never ? " without the SVD" : ""),
        report);
  }

 private:
  static UnitarizeSettings checked(const UnitarizeSettings& s) {
    for (const double value :
         {s.degenerate_threshold, s.max_error, s.svd_relative_error, s.svd_absolute_error}) {
      if (!(value >= 0))
        throw InvalidArgument(
            concat("a unitarization setting is ", value, ": none may be negative or NaN"));
    }
    return s;
  }

  Geometry geometry_;
  UnitarizeSettings settings_;
  DeviceCounts<Backend, UnitarizeCounts> counts_;
};

}  // namespace detail

/// Projects `in` onto the group of `out`, U3 or SU3, in double whatever the storage. For SU3 the
/// unitary factor is divided by the principal cube root of its determinant.
template <class Out, class In>
UnitarizeReport unitarize(Out& out, const In& in, const UnitarizeSettings& settings = {}) {
  require_separate(out, in);
  const detail::Unitarization unitarization(in.lattice(), settings);
  detail::copy_links(in.lattice(), unitarization.into(out.view()), in.view());
  out.set_signs(in.signs());
  return unitarization.report();
}

}  // namespace stapler
