// The halos of vector fields.
#pragma once

#include "stapler/field/vector_field.hpp"
#include "stapler/lattice/exchange.hpp"

namespace stapler::detail {

/// The vectors of a batch on one parity, in at most the precision `limit`.
template <class P>
struct VectorCargo {
  ParityVectors<P> vectors;
  int parity;
  Batch batch;
  Precision limit;

  STAPLER_HD int parts() const { return batch.count < 3 ? 1 : 3; }
  std::size_t site_bytes() const {
    const int most = limit == Precision::half     ? VectorFormat<Half>::size
                     : limit == Precision::single ? VectorFormat<float>::size
                                                  : VectorFormat<double>::size;
    const int size = std::min(most, VectorFormat<P>::size);
    return std::size_t{2} * size * batch.count;  // every second site
  }

  STAPLER_HD void operator()(Site x, int /*direction*/, int part, int n, std::byte* buffer,
                             bool packing) const {
    if (local_parity(x) != parity) return;
    for (int i = part; i < batch.count; i += parts()) {
      in_wire_format(Move{vectors.from(batch.first + i), half_index(x),
                          reinterpret_cast<std::uint32_t*>(buffer), batch.count, n / 2, i,
                          packing});
    }
  }

 private:
  struct Move {
    ParityVectors<P> field;
    int site;
    std::uint32_t* buffer;
    int slots, place, slot;
    bool packing;

    template <class W>
    STAPLER_HD void operator()(W /*wire*/) const {
      const ParityVectors<W> wire{{buffer, slots}};
      if constexpr (std::is_same_v<W, P>) {
        if (packing) return wire.records.store(place, slot, field.records.load(site, 0));
        field.records.store(site, 0, wire.records.load(place, slot));
      } else {
        if (packing) return wire.store(place, slot, field(site, 0));
        field.store(site, 0, wire(place, slot));
      }
    }
  };

  template <class Use>
  STAPLER_HD void in_wire_format(const Use& use) const {
    if (limit >= VectorFormat<P>::precision) return use(P{});
    if constexpr (std::is_same_v<P, double>) {
      if (limit == Precision::single) return use(float{});
    }
    use(Half{});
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
