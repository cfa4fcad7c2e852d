// From fields into an application's arrays.
#pragma once

#include "stapler/field/array_tile.hpp"
#include "stapler/field/import.hpp"

namespace stapler {
namespace detail {

template <class T, class In>
struct ExportLinks {
  static constexpr int sites = 32, threads = 4 * sites, phases = 2;
  /// By site and direction.
  using Tile = ArrayTile<T, threads, 18>;

  Sweep sweep;
  Span span;
  ArrayView<T> out;
  In in;

  STAPLER_HD void operator()(Tile& tile, int block, int phase, int thread) const {
    const int left = span.count - block * sites;
    if (phase == 1) return tile.write(thread, 4 * (left < sites ? left : sites), out.reals());
    const int site = site_of_lane(thread), mu = thread / sites;
    if (site >= left) return;
    const Site x = sweep.site(span.first + block * sites + site);
    tile.put(4 * site + mu, out.at(x, mu), leading_reals<18>(precision_cast<T>(in(x, mu))));
  }

  double bytes(int /*blocks*/) const { return 4 * bytes_of(out, in) * span.count; }
};

/// Empties fields, span by span. Each span waits for what the main stream holds at its call.
template <class Backend>
class Exporter {
 public:
  explicit Exporter(const Lattice<Backend>& lattice)
      : lattice_(lattice),
        region_(Region::own(lattice.geometry())),
        pipe_(lattice.context(), Towards::host, region_.size()) {}

  /// take(host, chunk) gets each chunk in pinned memory, in order, laid out as an ArrayView.
  template <class T, class View, class Take>
  void stream(const View& in, Span sites, LinkOrder order, int rows, Take take) {
    pipe_.for_each_chunk(sites, Pipe<Backend>::staged_sites, [&](auto& slot, Span chunk) {
      std::byte* host = pipe_.staging(slot);
      pack<T>(slot, in, chunk, order, rows);
      slot.lane->stream.copy(host, slot.device.data(), sizeof(T) * 24 * rows * chunk.count);
      slot.on_arrival = [take, host, chunk] { take(host, chunk); };
    });
  }

  template <class T, class Field>
  void to(const LinkArray<T>& array, const Field& field, Span sites) {
    static_assert(!std::is_const_v<T>, "cannot export to a const array");
    if (sites.count == 0) return;
    const Signs signs{array.phases.value_or(field.signs().phases), field.signs().hops};
    const auto in = with_signs(field.view(), signs);
    const auto scatter = [array, region = region_](const std::byte* from, Span chunk, auto copy) {
      for (const auto& run : runs_of(array, region, chunk)) {
        copy(run.data, from, run.count * sizeof(T));
        from += run.count * sizeof(T);
      }
    };
    switch (residence_of(lattice_, array)) {
      case Residence::device:
        launch(ArrayView<T>(array, region_), in, sites, lattice_.context().backend().stream());
        break;
      case Residence::pinned:
        pipe_.for_each_chunk(sites, Pipe<Backend>::direct_sites, [&](auto& slot, Span chunk) {
          pack<T>(slot, in, chunk, array.order, 3);
          scatter(slot.device.data(), chunk,
                  [&](auto... what) { slot.lane->stream.copy(what...); });
        });
        break;
      case Residence::pageable:
        stream<T>(in, sites, array.order, 3,
                  [scatter](std::byte* host, Span chunk) { scatter(host, chunk, parallel_copy); });
    }
  }

  void finish() {
    pipe_.finish();
    lattice_.context().synchronize();
  }

 private:
  template <class T, class View>
  void pack(typename Pipe<Backend>::Slot& slot, const View& in, Span chunk, LinkOrder order,
            int rows) {
    slot.lane->stream.wait_for(lattice_.context().backend().stream());
    const ArrayView<T> out(reinterpret_cast<T*>(slot.device.data()), order, region_, chunk, rows);
    launch(out, in, chunk, slot.lane->stream);
  }

  template <class T, class View>
  STAPLER_OUTLINE void launch(const ArrayView<T>& out, const View& in, Span sites,
                              typename Backend::Stream& stream) const {
    using Body = ExportLinks<T, View>;
    Backend::template launch_phases<Body::threads, 8>(
        stream, (sites.count - 1) / Body::sites + 1,
        Body{{lattice_.geometry(), region_, SiteOrder::natural()}, sites, out, in});
  }

  Lattice<Backend> lattice_;
  Region region_;
  Pipe<Backend> pipe_;
};

}  // namespace detail

/// Writes a field to an array of either precision, with its signs folded in, and waits for that.
template <class Field, class T>
void export_links(const LinkArray<T>& array, const Field& field) {
  const detail::TraceRange range(field.lattice(), "stapler: export links");
  const Geometry& geometry = field.lattice().geometry();
  field.lattice().ranks().together(
      [&] { detail::require_output(array, field.signs().hops, geometry); });
  detail::Exporter exporter(field.lattice());
  exporter.to(array, field, {0, geometry.local_volume()});
  exporter.finish();
}

}  // namespace stapler
