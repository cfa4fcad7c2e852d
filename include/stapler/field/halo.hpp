// The halos of link fields.
#pragma once

#include "stapler/field/link_field.hpp"
#include "stapler/lattice/exchange.hpp"

namespace stapler::detail {

/// Copies matrices between a field and the buffers. `Items` says which: it has parts() a site, at
/// find(x, direction, part) in its `Memory`, and they travel in its `Codec`. If that is `verbatim`,
/// the stored reals begin with the codec's, and are moved as they are.
template <class Items>
struct MatrixCargo {
  using Real = typename Items::Real;
  using Memory = typename Items::Memory;
  using Codec = typename Items::Codec;
  using FullWire = Layout<Storage<typename Items::Packet, Codec>, 1>;
  using NarrowWire = Layout<Storage<float2, typename Items::NarrowCodec>, 1>;
  static constexpr bool may_narrow = sizeof(Real) > sizeof(float);

  Items items;
  bool narrow;

  STAPLER_HD int parts() const { return items.parts(); }
  std::size_t site_bytes() const {
    return parts() * (may_narrow && narrow ? Items::NarrowCodec::reals * sizeof(float)
                                           : Codec::reals * sizeof(Real));
  }

  STAPLER_HD void operator()(Site x, int direction, int part, int n, std::byte* buffer,
                             bool packing) const {
    const MatrixPlace<Real> at = items.find(x, direction, part);
    const int slot = (n / 32 * parts() + part) * 32 + n % 32;
    if (may_narrow && narrow) {
      if constexpr (may_narrow)
        recode<NarrowWire>(at, reinterpret_cast<float*>(buffer), slot, packing);
    } else if constexpr (Items::verbatim) {
      copy(at, reinterpret_cast<Real*>(buffer), slot, packing);
    } else {
      recode<FullWire>(at, reinterpret_cast<Real*>(buffer), slot, packing);
    }
  }

  STAPLER_HD void copy(const MatrixPlace<Real>& at, Real* buffer, int slot, bool packing) const {
    constexpr int reals = Codec::reals;
    if (packing) {
      FullWire::store_reals(buffer, slot, 0,
                            Memory::template load_reals<reals>(at.data, at.site, at.matrix));
    } else {
      Memory::store_reals(at.data, at.site, at.matrix,
                          FullWire::template load_reals<reals>(buffer, slot, 0));
    }
  }

  template <class Buffer, class T>
  STAPLER_HD void recode(const MatrixPlace<Real>& at, T* buffer, int slot, bool packing) const {
    if (packing) {
      Buffer::store(buffer, slot, 0, precision_cast<T>(Memory::load(at.data, at.site, at.matrix)));
    } else {
      Memory::store(at.data, at.site, at.matrix,
                    precision_cast<Real>(Buffer::load(buffer, slot, 0)));
    }
  }
};

template <class Backend, class Items>
void exchange_items(const Lattice<Backend>& lattice, const Items& items, Reach reach,
                    typename Backend::Stream& stream, HaloPrecision precision) {
  exchange(lattice, MatrixCargo<Items>{items, precision != HaloPrecision::as_field}, reach, stream);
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

  STAPLER_HD static int parts() { return 4; }
  Real* data;
  STAPLER_HD MatrixPlace<Real> find(Site x, int /*direction*/, int mu) const {
    return {data, x.index(), mu};
  }
};

/// Ghosts are no part of a field's value, so even a const field's may be refreshed.
template <class Backend, class Stored, class Group>
void exchange_halo(const LinkField<Backend, Stored, Group>& field, Reach reach,
                   typename Backend::Stream& stream, std::optional<HaloPrecision> precision = {}) {
  auto* data = const_cast<typename Stored::Real*>(field.view().unchecked.data());
  exchange_items(field.lattice(), LinkItems<Stored, Group>{data}, reach, stream,
                 precision.value_or(field.lattice().decomposition().precision));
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
