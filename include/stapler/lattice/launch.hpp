// Runs a functor on sites or links, on either back end.
#pragma once

#include <optional>
#include <type_traits>

#include "stapler/lattice/lattice.hpp"
#include "stapler/lattice/sweep.hpp"

namespace stapler {

/// A thread block covers up to `Sites` sites, and `Resident` blocks share a multiprocessor.
/// Together they cap a kernel's registers.
template <int Sites, int Resident>
struct BlockShape {
  static_assert(Sites >= 32 && (Sites & (Sites - 1)) == 0, "Sites must be 32, 64, 128, ...");
  static constexpr int sites = Sites;
  static constexpr int resident = Resident;
};

/// An order that suits kernels that read the links around a site.
inline constexpr SiteOrder stencil_order{{{32, 2, 2, 1}}, {{64, 32, 8}}};

/// Places first .. first + count - 1 of a sweep.
struct Span {
  int first, count;
};

/// How to launch. The default is the whole lattice, on the main stream.
template <class Backend>
struct Launch {
  SiteOrder order = stencil_order;
  std::optional<Region> region{};
  std::optional<Span> span{};
  typename Backend::Stream* stream = nullptr;
};

namespace detail {

/// Gives each of a block's sites `Parts` threads. A warp works on one part, so its loads coalesce.
template <int Parts, class Functor>
class SiteBody {
  static_assert(std::is_trivially_copy_constructible_v<Functor>,
                "a kernel holds views, not fields");

 public:
  template <class Backend>
  SiteBody(const Geometry& geometry, const Functor& functor, const Launch<Backend>& how, int sites)
      : sweep_(geometry, how.region.value_or(Region::whole(geometry)), how.order),
        span_(how.span.value_or(Span{0, sweep_.size()})),
        log_sites_(__builtin_ctz(sites)),
        functor_(functor) {}

  int blocks() const { return (span_.count + (1 << log_sites_) - 1) >> log_sites_; }
  int threads() const { return Parts << log_sites_; }

  /// Makes the blocks smaller until there are so many, or they are one warp wide.
  void spread_over(int processors) {
    while (log_sites_ > 5 && blocks() < processors) --log_sites_;
  }

  STAPLER_HD auto operator()(int block, int thread) const {
    // Half a warp takes the even-numbered sites and half the odd ones, as they lie in memory.
    const int in_block =
        (thread & ((1 << log_sites_) - 32)) + (thread & 15) * 2 + (thread >> 4 & 1);
    const int n = (block << log_sites_) + in_block;
    using Result = decltype(call(n, thread));
    return n < span_.count ? call(n, thread) : Result();
  }

 private:
  STAPLER_HD auto call(int n, [[maybe_unused]] int thread) const {
    if constexpr (Parts == 1) {
      return functor_(sweep_.site(span_.first + n));
    } else {
      return functor_(sweep_.site(span_.first + n), thread >> log_sites_);
    }
  }

  Sweep sweep_;
  Span span_;
  int log_sites_;
  Functor functor_;
};

template <int Parts, class Shape, class Backend, class Functor>
void for_each(const Lattice<Backend>& lattice, const Functor& functor, const Launch<Backend>& how) {
  Backend& backend = lattice.context().backend();
  SiteBody<Parts, Functor> body(lattice.geometry(), functor, how, Shape::sites);
  body.spread_over(backend.processors());
  Backend::template launch<Parts * Shape::sites, Shape::resident>(
      how.stream ? *how.stream : backend.stream(), body.blocks(), body.threads(), body);
}

template <int Parts, class Shape, class Backend, class Functor>
auto sum_over(const Lattice<Backend>& lattice, const Functor& functor, const SiteOrder& order) {
  const SiteBody<Parts, Functor> body(lattice.geometry(), functor, Launch<Backend>{order},
                                      Shape::sites);
  static_assert(!std::is_same_v<decltype(body(0, 0)), float>, "sums are taken in double");
  return lattice.context().backend().template sum<Parts * Shape::sites, Shape::resident>(
      body.blocks(), body);
}

}  // namespace detail

/// Calls functor(x) for every site, in no promised order.
template <class Shape = BlockShape<128, 1>, class Backend, class Functor>
void for_each_site(const Lattice<Backend>& lattice, const Functor& functor,
                   const Launch<Backend>& how = {}) {
  detail::for_each<1, Shape>(lattice, functor, how);
}

/// Calls functor(x, mu) for every link.
template <class Shape = BlockShape<32, 1>, class Backend, class Functor>
void for_each_link(const Lattice<Backend>& lattice, const Functor& functor,
                   const Launch<Backend>& how = {}) {
  detail::for_each<4, Shape>(lattice, functor, how);
}

/// The sum of functor(x), a double or an Array of them. It has the same bits on every run.
template <class Shape = BlockShape<128, 1>, class Backend, class Functor>
auto sum_over_sites(const Lattice<Backend>& lattice, const Functor& functor,
                    const SiteOrder& order = stencil_order) {
  return detail::sum_over<1, Shape>(lattice, functor, order);
}

/// The sum of functor(x, mu).
template <class Shape = BlockShape<64, 1>, class Backend, class Functor>
auto sum_over_links(const Lattice<Backend>& lattice, const Functor& functor,
                    const SiteOrder& order = stencil_order) {
  return detail::sum_over<4, Shape>(lattice, functor, order);
}

}  // namespace stapler
