// Fat and long links from any coefficients.
#pragma once

#include "stapler/smear/fat_passes.hpp"
#include "stapler/smear/staple_window.hpp"

namespace stapler {
namespace detail {

/// Tells a caller who streams data when fattening is about to read, and has written, which slices.
struct NoStreaming {
  /// The input's slices 0 .. count - 1 are about to be read.
  static void need(int /*count*/) {}
  /// These slices of the output have been queued.
  static void made(const Region& /*slices*/) {}
};

/// Launch shapes for the three passes, fitted on an H100. The middle one holds three sums and wants
/// its whole tile in one multiprocessor's L1.
template <class Real>
struct FatShapes {
  static constexpr bool wide = sizeof(Real) == 8;
  using Inner = BlockShape<32, wide ? 3 : 5>;
  using Middle = BlockShape<wide ? 64 : 128, 1>;
  using Outer = BlockShape<wide ? 32 : 64, wide ? 3 : 2>;
  static constexpr SiteOrder inner_order{{32, 4, 1, 1}, {{64, wide ? 16 : 32, 8}}};
  static constexpr SiteOrder order{{32, 4, 1, 1}, {{64, wide ? 8 : 16, 8}}};
};

/// Queues the three passes over `in`, and hands each fat link to out.store().
template <Terms Has, class Out, class Backend, class Stored, class Group, class Streaming>
void fatten_nested(const Out& out, const LinkField<Backend, Stored, Group>& in,
                   const PathCoefficients& c, Window window, Streaming& streaming) {
  using Real = typename Stored::Real;
  using Shapes = FatShapes<Real>;
  using Ring = StapleRing<WithCodec<Stored>>;
  const auto u = lean(in.view());
  using Links = std::decay_t<decltype(u)>;
  const Lattice<Backend>& lattice = in.lattice();
  const Geometry& geometry = lattice.geometry();
  const int extent = geometry.extent(window.axis);
  const Weights<Real> w(c);

  const std::size_t size = Ring::size(geometry, window);
  const auto work = lattice.context().template allocate<Real>(2 * size);
  const Ring t(work.data(), geometry, window, 1);
  const Ring g(work.data() + size, geometry, window, 2);

  // Pass k covers the slices k .. k + extent - 1, around the boundary.
  Array<int, 3> next{{1, 2, 3}};
  const auto advance = [&](int pass, int end) {
    const Region slices = Region::slices(geometry, window.axis, next[pass], end - next[pass]);
    next[pass] = end;
    return slices;
  };
  for (int front = window.width; next[2] < extent + 3; front += window.width) {
    streaming.need(std::min(front + 4, extent));
    const Region inner = advance(0, std::min(front + 2, extent) + 1);
    const Region middle = advance(1, std::min(front, extent) + 2);
    const Region outer = advance(2, front < extent ? front + 1 : extent + 3);
    for_each_link<typename Shapes::Inner>(lattice,
                                          InnerPass<Has == Terms::no_lepage, Ring, Links>{t, u, w},
                                          {Shapes::inner_order, inner});
    for_each_link<typename Shapes::Middle>(lattice, MiddlePass<Has, Ring, Links>{g, t, u, w},
                                           {Shapes::order, middle});
    for_each_link<typename Shapes::Outer>(lattice, OuterPass<Out, Ring, Links>{out, g, u, w},
                                          {Shapes::order, outer});
    streaming.made(outer);
  }
}

/// The same, with no more staples than the nonzero coefficients need.
template <class Out, class In, class Streaming>
void fatten(const Out& out, const In& in, const PathCoefficients& c, Window window,
            Streaming& streaming) {
  if (c.seven_staple != 0) return fatten_nested<Terms::all>(out, in, c, window, streaming);
  if (c.five_staple != 0 || c.lepage != 0)
    return fatten_nested<Terms::no_sevens>(out, in, c, window, streaming);
  using Real = typename In::Real;
  const Geometry& geometry = in.lattice().geometry();
  const auto u = lean(in.view());
  streaming.need(geometry.extent(window.axis));
  for_each_link<typename FatShapes<Real>::Outer>(
      in.lattice(), SinglePass<Out, decltype(lean(in.view()))>{out, u, Weights<Real>(c)});
  streaming.made(Region::whole(geometry));
}

/// Long links read two slices ahead and reuse little, so deep columns pay.
inline constexpr SiteOrder long_order{{32, 2, 1, 1}, {64, 32, 16}};

/// Reads cN U(x) U(x+mu) U(x+2mu).
template <class Links>
struct LongLinks {
  Links u;
  typename Links::Real weight;

  STAPLER_HD auto operator()(Site x, int mu) const {
    if (weight == 0) return Matrix<typename Links::Real>{};
    const Site next = x.hop(mu, +1);
    return weight *
           known_in<typename Links::Group>(u(x, mu) * u(next, mu) * u(next.hop(mu, +1), mu));
  }
};

template <class Field>
auto long_links_of(const Field& in, const PathCoefficients& c) {
  return LongLinks<decltype(lean(in.view()))>{lean(in.view()),
                                              static_cast<typename Field::Real>(c.naik)};
}

/// Stores the long link along with the fat one, while its factors are in the cache.
template <class Out, class Long>
struct AlsoLong {
  Out fat, naik;
  Long long_link;
  bool wanted;  // so that one kernel serves fat links with and without long ones

  template <class T>
  STAPLER_HD void store(Site x, int mu, const Matrix<T>& value) const {
    fat.store(x, mu, value);
    if (wanted) naik.store(x, mu, long_link(x, mu));
  }
};

template <class Out, class In>
void prepare_output(Out& out, const In& in, const PathCoefficients& c, Hops hops) {
  static_assert(std::is_same_v<typename Out::Group, General>,
                "fat and long links are not unitary: store them in a GeneralField");
  require_separate(out, in);
  require_finite(c);
  if (in.signs().hops != Hops::one) throw InvalidArgument("long links cannot be smeared");
  out.set_signs({in.signs().phases, hops});
}

/// `naik` may be null.
template <class Out, class In, class Streaming = NoStreaming>
void improve(Out& fat, Out* naik, const In& in, const PathCoefficients& c, Window window,
             Streaming&& streaming = {}) {
  prepare_output(fat, in, c, Hops::one);
  if (naik) {
    require_separate(*naik, fat);
    prepare_output(*naik, in, c, Hops::three);
  }
  const auto long_link = long_links_of(in, c);
  const AlsoLong<decltype(fat.view()), std::decay_t<decltype(long_link)>> out{
      fat.view(), (naik ? *naik : fat).view(), long_link, naik != nullptr};
  fatten(out, in, c, window, streaming);
}

}  // namespace detail

/// The field type for links smeared from a field of this storage.
template <class Backend, class Stored>
using SmearedField = LinkField<Backend, WithCodec<Stored, Recon18>, General>;

/// What an improved staggered operator needs. (`long` is taken in C++.)
template <class Backend, class Choice = double>
struct ImprovedLinks {
  SmearedField<Backend, StorageFor<Choice>> fat, naik;
};

/// Fat links into an existing field. Terms whose coefficient is zero are skipped.
template <class Out, class In>
void fat_links(Out& out, const In& in, const PathCoefficients& c) {
  detail::improve(out, static_cast<Out*>(nullptr), in, c,
                  detail::choose_window(in.lattice().geometry()));
}

/// Long links into an existing field.
template <class Out, class In>
void long_links(Out& out, const In& in, const PathCoefficients& c) {
  detail::prepare_output(out, in, c, Hops::three);
  detail::copy_links(in.lattice(), out.view(), detail::long_links_of(in, c), {detail::long_order});
}

/// Fat and long links into existing fields, faster than one after the other.
template <class Out, class In>
void improved_links(Out& fat, Out& naik, const In& in, const PathCoefficients& c) {
  detail::improve(fat, &naik, in, c, detail::choose_window(in.lattice().geometry()));
}

template <class Backend, class Stored, class Group>
auto fat_links(const LinkField<Backend, Stored, Group>& in, const PathCoefficients& c) {
  SmearedField<Backend, Stored> out(in.lattice(), Uninitialized{});
  fat_links(out, in, c);
  return out;
}

template <class Backend, class Stored, class Group>
auto long_links(const LinkField<Backend, Stored, Group>& in, const PathCoefficients& c) {
  SmearedField<Backend, Stored> out(in.lattice(), Uninitialized{});
  long_links(out, in, c);
  return out;
}

template <class Backend, class Stored, class Group>
auto improved_links(const LinkField<Backend, Stored, Group>& in, const PathCoefficients& c) {
  ImprovedLinks<Backend, WithCodec<Stored>> links{{in.lattice(), Uninitialized{}},
                                                  {in.lattice(), Uninitialized{}}};
  improved_links(links.fat, links.naik, in, c);
  return links;
}

template <class Backend, class Stored>
auto asqtad_links(const LinkField<Backend, Stored, SU3>& gauge, Tadpole u0 = {}) {
  return improved_links(gauge, PathCoefficients::asqtad(u0));
}

}  // namespace stapler
