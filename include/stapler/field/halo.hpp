// Fills the ghost sites of a field from the ranks that own them. All faces, edges and corners
// travel at once: one kernel packs them, one round of messages moves them, and one kernel unpacks
// them.
#pragma once

#include "stapler/field/link_field.hpp"
#include "stapler/lattice/boxes.hpp"

namespace stapler::detail {

/// What a rank sends and where it puts what it gets. Box i of each list has the same shape and the
/// same place in the buffers. Boxes that stay on the rank come last, and never leave the device.
struct HaloPlan {
  struct Route {
    int to, from, tag;
    Span sites;
  };

  Boxes edges, ghosts;
  std::vector<Route> routes;
  int remote_sites = 0;

  template <class Backend>
  STAPLER_OUTLINE HaloPlan(const Lattice<Backend>& lattice, Reach reach) {
    for (const bool remote : {true, false}) {
      for (int tag = 0; tag < 81; ++tag) {
        const Coordinates step =
            natural_coordinates(tag, {3, 3, 3, 3}) + Coordinates{-1, -1, -1, -1};
        const int to = lattice.neighbour(step);
        if ((to != lattice.ranks().rank()) != remote) continue;
        const int first = edges.size();
        add(lattice.geometry(), step, reach);
        if (!remote || edges.size() == first) continue;
        routes.push_back({to,
                          lattice.neighbour({-step[0], -step[1], -step[2], -step[3]}),
                          tag,
                          {first, edges.size() - first}});
        remote_sites = edges.size();
      }
    }
  }

 private:
  /// The sites at the edge in the direction of `step` become ghosts on the opposite side.
  void add(const Geometry& geometry, const Coordinates& step, Reach reach) {
    Region edge = Region::own(geometry);
    Region ghost = edge;
    int crossed = 0;
    int direction = 0;
    for (int mu = 0; mu < 4; ++mu) {
      if (step[mu] == 0) continue;
      if (geometry.border(mu) == 0) return;
      const int extent = geometry.local_extents()[mu];
      edge = edge.slices(mu, step[mu] > 0 ? extent - reach.depth : 0, reach.depth);
      ghost = ghost.slices(mu, step[mu] > 0 ? -reach.depth : extent, reach.depth);
      direction = mu;
      ++crossed;
    }
    if (crossed == 0 || (crossed > 1 && reach.corners == Corners::no)) return;
    edges.add(edge, direction);
    ghosts.add(ghost, direction);
  }
};

/// Copies matrices between a field and the buffers. `Items` says which: it has parts() a site, at
/// find(x, direction, part) in its `Memory`, and they travel in its `Codec`. If that is `verbatim`,
/// the stored reals begin with the codec's, and are moved as they are.
template <class Items>
struct MoveHalo {
  using Real = typename Items::Real;
  using Memory = typename Items::Memory;
  using Codec = typename Items::Codec;
  using Wire = Layout<Storage<typename Items::Packet, Codec>, 1>;
  using NarrowWire = Layout<Storage<float2, typename Items::NarrowCodec>, 1>;
  static constexpr bool may_narrow = sizeof(Real) > sizeof(float);

  Items items;
  bool packing, narrow;
  int parts, remote_sites;
  std::byte *sent, *received;

  STAPLER_HD void operator()(Site x, int direction, int part, int n) const {
    const MatrixPlace<Real> at = items.find(x, direction, part);
    std::byte* buffer = packing || n >= remote_sites ? sent : received;
    const int slot = (n / 32 * parts + part) * 32 + n % 32;
    if (may_narrow && narrow) {
      if constexpr (may_narrow) recode<NarrowWire>(at, reinterpret_cast<float*>(buffer), slot);
    } else if constexpr (Items::verbatim) {
      copy(at, reinterpret_cast<Real*>(buffer), slot);
    } else {
      recode<Wire>(at, reinterpret_cast<Real*>(buffer), slot);
    }
  }

  STAPLER_HD void copy(const MatrixPlace<Real>& at, Real* buffer, int slot) const {
    constexpr int reals = Codec::reals;
    if (packing) {
      Wire::store_reals(buffer, slot, 0,
                        Memory::template load_reals<reals>(at.data, at.site, at.matrix));
    } else {
      Memory::store_reals(at.data, at.site, at.matrix,
                          Wire::template load_reals<reals>(buffer, slot, 0));
    }
  }

  template <class Buffer, class T>
  STAPLER_HD void recode(const MatrixPlace<Real>& at, T* buffer, int slot) const {
    if (packing) {
      Buffer::store(buffer, slot, 0, precision_cast<T>(Memory::load(at.data, at.site, at.matrix)));
    } else {
      Memory::store(at.data, at.site, at.matrix,
                    precision_cast<Real>(Buffer::load(buffer, slot, 0)));
    }
  }
};

/// Sends the remote part of a packed halo. The host waits, but the main stream goes on.
template <class Backend>
STAPLER_OUTLINE void send_halo(const Context<Backend>& context, const HaloPlan& plan,
                               std::size_t site_bytes, typename Backend::Stream& stream) {
  auto& buffers = context.halo_buffers();
  const std::size_t bytes = plan.remote_sites * site_bytes;
  std::byte* out = buffers.staged ? buffers.host.data() : buffers.device.data();
  std::byte* in = out + (buffers.staged ? buffers.remote_bytes : buffers.sent_bytes);
  std::vector<Communicator::Message> messages;
  messages.reserve(plan.routes.size());
  for (const auto& route : plan.routes) {
    const std::size_t offset = route.sites.first * site_bytes;
    messages.push_back({route.to, route.from, route.tag, out + offset, in + offset,
                        route.sites.count * site_bytes});
  }
  if (buffers.staged) stream.copy(out, buffers.device.data(), bytes);
  stream.synchronize();
  context.ranks().communicator().exchange(messages);
  if (buffers.staged) stream.copy(buffers.device.data() + buffers.sent_bytes, in, bytes);
}

template <class Backend, class Items>
STAPLER_OUTLINE void exchange_items(const Lattice<Backend>& lattice, const Items& items,
                                    Reach reach, typename Backend::Stream& stream) {
  if (reach.depth == 0 || !lattice.geometry().partitioned()) return;
  const HaloPlan plan(lattice, reach);
  const bool narrow =
      MoveHalo<Items>::may_narrow && lattice.decomposition().precision != HaloPrecision::as_field;
  const std::size_t site_bytes =
      items.parts() * (narrow ? Items::NarrowCodec::reals * sizeof(float)
                              : Items::Codec::reals * sizeof(typename Items::Real));
  const auto& context = lattice.context();
  auto& buffers =
      context.reserve_halo_buffers(plan.edges.size() * site_bytes, plan.remote_sites * site_bytes);

  MoveHalo<Items> move{items,
                       true,
                       narrow,
                       items.parts(),
                       plan.remote_sites,
                       buffers.device.data(),
                       buffers.device.data() + buffers.sent_bytes};
  for_each_in_boxes<6>(lattice, plan.edges, move.parts, move, stream);
  if (!plan.routes.empty()) send_halo(context, plan, site_bytes, stream);
  move.packing = false;
  for_each_in_boxes<6>(lattice, plan.ghosts, move.parts, move, stream);
}

/// Whole links travel in the densest codec of their group. Ghosts of SU(3) fields get no third row,
/// so they must be read through lean(). Links in another codec travel in that, unless narrowed.
template <class Stored, class Group>
struct LinkItems {
  using Real = typename Stored::Real;
  using Packet = typename Stored::Packet;
  using Memory = Layout<Stored, 4>;
  using NarrowCodec =
      std::conditional_t<is_within<Group, SU3>, Recon12,
                         std::conditional_t<is_within<Group, U3>, Recon14, Recon18>>;
  using Codec = std::conditional_t<std::is_same_v<typename Stored::Codec, Recon18>, NarrowCodec,
                                   typename Stored::Codec>;
  static constexpr bool verbatim =
      !std::is_same_v<Codec, Recon14> || std::is_same_v<typename Stored::Codec, Recon14>;

  static int parts() { return 4; }
  Real* data;
  STAPLER_HD MatrixPlace<Real> find(Site x, int /*direction*/, int mu) const {
    return {data, x.index(), mu};
  }
};

/// Ghosts are no part of a field's value, so even a const field's may be refreshed.
template <class Backend, class Stored, class Group>
void exchange_halo(const LinkField<Backend, Stored, Group>& field, Reach reach,
                   typename Backend::Stream& stream) {
  auto* data = const_cast<typename Stored::Real*>(field.view().unchecked.data());
  exchange_items(field.lattice(), LinkItems<Stored, Group>{data}, reach, stream);
}

template <class Field>
void exchange_halo(const Field& field, Reach reach) {
  exchange_halo(field, reach, field.lattice().context().backend().stream());
}

/// What the library's own stencils read. It has no checks, so they exchange the halo themselves.
template <class Field>
auto stencil_view(const Field& field) {
  return lean(field.view().unchecked);
}

/// Runs a stencil over one field, with its halo exchanged while the core is computed.
template <int Parts, class Shape, class Field, class Functor>
void for_each_reading(const Field& field, Reach reach, const Functor& functor,
                      const SiteOrder& order = stencil_order) {
  for_each_overlapped<Parts, Shape>(field.lattice(), functor, order, reach.depth,
                                    [&](auto& stream) { exchange_halo(field, reach, stream); });
}

}  // namespace stapler::detail
