// The halos of vector fields.
#pragma once

#include "stapler/field/vector_field.hpp"
#include "stapler/lattice/exchange.hpp"

namespace stapler::detail {

/// What travels of a vector: all of it.
template <int Spins>
struct Whole {
  static constexpr int spins = Spins;

  template <class Value>
  STAPLER_HD static Value sent(const Value& v, Site /*x*/, int /*direction*/) {
    return v;
  }
  template <class Value>
  STAPLER_HD static Value received(const Value& v) {
    return v;
  }
};

/// The vectors of a batch on one parity, in at most the precision `limit`.
template <class P, class Share = Whole<spins_of<P>>>
struct VectorCargo {
  ParityVectors<P> vectors;
  int parity;
  Batch batch;
  Precision limit;
  Share share{};

  static constexpr int chunks = chunks_of<P>;

  STAPLER_HD int parts() const { return chunks > 1 ? 6 : batch.count < 3 ? 1 : 3; }
  std::size_t site_bytes() const {
    const Precision precision = std::min(limit, VectorFormat<P>::precision);
    const int size = precision == Precision::half     ? VectorFormat<Wire<Half>>::size
                     : precision == Precision::single ? VectorFormat<Wire<float>>::size
                                                      : VectorFormat<Wire<double>>::size;
    return std::size_t{2} * size * chunks * batch.count;  // every second site
  }

  STAPLER_HD void operator()(Site x, int direction, int part, int n, std::byte* buffer,
                             bool packing) const {
    if (local_parity(x) != parity) return;
    for (int i = part; i < chunks * batch.count; i += parts()) {
      const Move move{x,
                      direction,
                      reinterpret_cast<std::uint32_t*>(buffer),
                      n / 2 * chunks + i % chunks,
                      i / chunks,
                      packing};
      if (limit >= VectorFormat<P>::precision) {
        carry<Wire<typename VectorFormat<P>::Plain>>(move);
      } else if (limit == Precision::half) {
        if constexpr (VectorFormat<P>::precision > Precision::half) carry<Wire<Half>>(move);
      } else {
        if constexpr (VectorFormat<P>::precision > Precision::single) carry<Wire<float>>(move);
      }
    }
  }

 private:
  template <class W>
  using Wire = PolicyFor<Share::spins, W>;

  struct Move {
    Site x;
    int direction;
    std::uint32_t* buffer;
    int place, slot;
    bool packing;
  };

  template <class W>
  STAPLER_HD void carry(const Move& move) const {
    const auto [x, direction, buffer, place, slot, packing] = move;
    const ParityVectors<W> wire{{buffer, batch.count}};
    const ParityVectors<P> field = vectors.from(batch.first + slot);
    const int site = half_index(x) * chunks + place % chunks;
    if constexpr (std::is_same_v<W, P>) {
      if (packing) return wire.records.store(place, slot, field.records.load(site, 0));
      field.records.store(site, 0, wire.records.load(place, slot));
    } else {
      if (packing) return wire.store(place, slot, share.sent(field(site, 0), x, direction));
      field.store(site, 0, share.received(wire(place, slot)));
    }
  }
};

/// Ghosts are no part of a field's value, so even a const field's may be refreshed.
template <class Backend, class P>
void exchange_halo(const VectorField<Backend, P>& field, Reach reach,
                   typename Backend::Stream& stream) {
  for (int parity = 0; parity < 2 && field.count() > 0; ++parity) {
    if (has_parity(field.sites(), parity))
      exchange(field.lattice(),
               VectorCargo<P>{field.part(parity), parity, {0, field.count()}, Precision::full},
               reach, stream);
  }
}

}  // namespace stapler::detail
