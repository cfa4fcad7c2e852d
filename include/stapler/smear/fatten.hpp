// The order in which the passes of fattening run, on one rank or many.
#pragma once

#include "stapler/smear/fat_passes.hpp"
#include "stapler/smear/staple_window.hpp"

namespace stapler::detail {

/// Tells a caller who streams data when fattening is about to read, and has written, which slices.
struct NoStreaming {
  /// The input's slices 0 .. count - 1 are about to be read.
  static void need(int /*count*/) {}
  /// These slices of the output have been queued.
  static void made(const Region& /*slices*/) {}
};

/// Whether the input's ghosts have yet to be fetched, or came in an extended array.
enum class Ghosts : std::uint8_t { stale, given };

struct FatPlan {
  Window window;
  Ghosts ghosts = Ghosts::stale;
};

/// Lepage and Naik paths go two steps one way, and seven-link paths one step in every direction.
inline constexpr Reach fat_reach{2, Corners::yes};

/// Launch shapes for the three passes, fitted on an H100. The middle one holds three sums and wants
/// its whole tile in one multiprocessor's L1.
template <class Real>
struct FatShapes {
  static constexpr bool wide = sizeof(Real) == 8;
  using Inner = HotShape<32, wide ? 3 : 5, wide>;
  using Middle = HotShape<wide ? 64 : 128, 1, wide>;
  using Outer = HotShape<wide ? 32 : 64, wide ? 3 : 2, wide>;
  static constexpr SiteOrder inner_order{{32, 4, 1, 1}, {64, wide ? 16 : 32, 8}};
  static constexpr SiteOrder order{{32, 4, 1, 1}, {64, wide ? 8 : 16, 8}};
};

/// The extended method is the default at every local size. It sends under half the bytes in a third
/// of the rounds, and measures faster wherever a message leaves the GPU.
template <class Backend>
bool sends_staples(const Lattice<Backend>& lattice) {
  return lattice.geometry().partitioned() && lattice.decomposition().method == HaloMethod::standard;
}

/// The standard method exchanges whole faces of staples, so it cannot use a narrower window.
template <class Backend>
Window window_for(const Lattice<Backend>& lattice, Window wish) {
  return sends_staples(lattice) ? Window{wish.axis, lattice.geometry().local_extents()[wish.axis]}
                                : wish;
}

/// The matrices of a ring that a neighbour reads across a face: for each mu along the face, the one
/// G whose staple crosses it, or the two T whose staples do not.
template <class Ring, int PerLink>
struct StapleItems {
  using Real = typename Ring::Real;
  using Packet = typename Ring::Packet;
  using Memory = typename Ring::Memory;
  static constexpr int parts = 3 * PerLink;
  static constexpr int reals = SharedExponent::reals;
  static constexpr bool may_narrow = false;

  Ring ring;

  STAPLER_HD MatrixPlace<Real> find(Site x, int direction, int part) const {
    const int mu = other_direction(direction, part % 3);
    return ring.place(x, mu, (other_index(mu, direction) + (PerLink - 1) * (1 + part / 3)) % 3);
  }
};

/// The three passes over one field, with their work space.
template <Terms Has, class Out, class Field>
class Fattening {
  using Real = typename Field::Real;
  using Shapes = FatShapes<Real>;
  using Ring = StapleRing<WithCodec<typename Field::Storage>>;
  using Links = decltype(stencil_view(std::declval<Field>()));
  using Middle = MiddlePass<Has, Ring, Links>;

 public:
  Fattening(const Out& out, const Field& in, const PathCoefficients& c, Window window)
      : in_(in),
        geometry_(in.lattice().geometry()),
        window_(window_for(in.lattice(), window)),
        work_(in.lattice().context().template allocate<Real>(2 * Ring::size(geometry_, window_))),
        inner_{
            {work_.data(), geometry_, window_, first_slice(0)}, stencil_view(in), Weights<Real>(c)},
        middle_{{work_.data() + Ring::size(geometry_, window_), geometry_, window_, first_slice(1)},
                inner_.t,
                inner_.u,
                inner_.w},
        outer_{out, middle_.g, inner_.u, inner_.w} {}

  /// The standard method: each pass sends its boundary's staples while its core is computed.
  template <class Streaming>
  void run_sending_staples(Streaming& streaming) const {
    const auto& lattice = in_.lattice();
    streaming.need(geometry_.local_extents()[window_.axis]);
    for_each_overlapped<4, typename Shapes::Inner>(
        lattice, inner_, Shapes::inner_order, 1,
        [&](auto& stream) { exchange_halo(in_, fat_reach, stream); },
        [&](auto& stream) {
          exchange_items(lattice, StapleItems<Ring, 2>{inner_.t}, {Has == Terms::no_sevens ? 0 : 1},
                         stream);
        });
    for_each_overlapped<4, typename Shapes::Middle>(
        lattice, middle_, Shapes::order, 1, Idle{}, [&](auto& stream) {
          exchange_items(lattice, StapleItems<Ring, 1>{middle_.g}, {1}, stream);
        });
    for_each_link<typename Shapes::Outer>(in_.lattice(), outer_, {Shapes::order});
    streaming.made(Region::own(geometry_));
  }

  /// Needs the input's ghosts, if it has any, and no further message: the first two passes also
  /// compute the layer of ghosts that the next one reads. That is the extended method.
  template <class Streaming>
  void run_in_windows(Streaming& streaming) const {
    const int extent = geometry_.local_extents()[window_.axis];
    Array<int, 3> next{first_slice(0), first_slice(1), first_slice(2)};
    for (int front = window_.width; next[2] < end_slice(2); front += window_.width) {
      // Each pass stays one slice behind the pass before it.
      const auto advance = [&](int pass, int ghost_layers) {
        const int end = front >= extent
                            ? end_slice(pass)
                            : std::min(end_slice(pass), first_slice(0) + front + 2 - pass);
        const int first = std::exchange(next[pass], end);
        return Region::own(geometry_, ghost_layers)
            .slices(window_.axis, periodic() ? first % extent : first, end - first);
      };
      streaming.need(std::min(front + 4, extent));
      run_inner(advance(0, 1));
      run_middle(advance(1, 0));
      const Region slices = advance(2, 0);
      for_each_link<typename Shapes::Outer>(in_.lattice(), outer_, {Shapes::order, slices});
      streaming.made(slices);
    }
  }

 private:
  bool periodic() const { return geometry_.border(window_.axis) == 0; }

  /// Around a periodic axis each pass starts a slice later, and ends past the boundary.
  int first_slice(int pass) const { return periodic() ? pass + 1 : (pass < 2 ? -1 : 0); }
  int end_slice(int pass) const {
    return geometry_.local_extents()[window_.axis] +
           (periodic() ? first_slice(pass) : -first_slice(pass));
  }

  /// Ghosts in x are stored apart, so they get launches of their own.
  void run_inner(const Region& slices) const {
    const auto columns = [&](int first, int count) {
      for_each_link<typename Shapes::Inner>(in_.lattice(), inner_,
                                            {Shapes::inner_order, slices.slices(0, first, count)});
    };
    const int extent = geometry_.local_extents()[0];
    columns(0, extent);
    if (geometry_.border(0) == 0) return;
    columns(-1, 1);
    columns(extent, 1);
  }

  /// The slices may include ghosts along the window's axis.
  void run_middle(const Region& slices) const {
    const int axis = window_.axis;
    const Extents& n = geometry_.local_extents();
    const int first = slices.origin[axis];
    const int end = first + slices.extents[axis];
    const Region own = periodic() ? slices
                                  : slices.slices(axis, std::max(first, 0),
                                                  std::min(end, n[axis]) - std::max(first, 0));
    const auto& lattice = in_.lattice();
    for_each_link<typename Shapes::Middle>(in_.lattice(), middle_, {Shapes::order, own});
    if (!geometry_.partitioned()) return;

    Boxes faces;
    for (int mu = 0; mu < 4; ++mu) {
      for (const int layer : {-1, n[mu]}) {
        if (geometry_.border(mu) > 0 && (mu != axis || (first <= layer && layer < end)))
          faces.add(own.slices(mu, layer, 1), mu);
      }
    }
    for_each_in_boxes<3, 4>(lattice, faces, FacePass<Middle>{middle_},
                            lattice.context().backend().stream());
  }

  const Field& in_;
  const Geometry& geometry_;
  Window window_;
  decltype(std::declval<Field>().lattice().context().template allocate<Real>(0)) work_;
  InnerPass<Has == Terms::no_lepage, Ring, Links> inner_;
  Middle middle_;
  OuterPass<Out, Ring, Links> outer_;
};

/// Waits for all of the input if it has ghosts, and fills them.
template <class Field, class Streaming>
void fetch_ghosts(const Field& in, const FatPlan& plan, Streaming& streaming) {
  const Geometry& geometry = in.lattice().geometry();
  if (!geometry.partitioned()) return;
  streaming.need(geometry.local_extents()[plan.window.axis]);
  if (plan.ghosts == Ghosts::stale) exchange_halo(in, fat_reach);
}

/// Queues the three passes over `in`, and hands each fat link to out.store().
template <Terms Has, class Out, class Field, class Streaming>
void fatten_nested(const Out& out, const Field& in, const PathCoefficients& c, const FatPlan& plan,
                   Streaming& streaming) {
  const Fattening<Has, Out, Field> fattening(out, in, c, plan.window);
  if (sends_staples(in.lattice())) return fattening.run_sending_staples(streaming);
  fetch_ghosts(in, plan, streaming);
  fattening.run_in_windows(streaming);
}

/// The same, with no more staples than the nonzero coefficients need.
template <class Out, class Field, class Streaming>
void fatten(const Out& out, const Field& in, const PathCoefficients& c, const FatPlan& plan,
            Streaming& streaming) {
  if (c.seven_staple != 0) return fatten_nested<Terms::all>(out, in, c, plan, streaming);
  if (c.five_staple != 0 || c.lepage != 0)
    return fatten_nested<Terms::no_sevens>(out, in, c, plan, streaming);
  using Real = typename Field::Real;
  const Geometry& geometry = in.lattice().geometry();
  streaming.need(geometry.local_extents()[plan.window.axis]);
  fetch_ghosts(in, plan, streaming);
  const SinglePass<Out, decltype(stencil_view(in))> pass{out, stencil_view(in), Weights<Real>(c)};
  for_each_link<BlockShape<32, 3>>(in.lattice(), pass);
  streaming.made(Region::own(geometry));
}

}  // namespace stapler::detail
