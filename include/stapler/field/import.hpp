// From an application's arrays into fields.
#pragma once

#include "stapler/field/array_view.hpp"
#include "stapler/field/pipe.hpp"

namespace stapler {
namespace detail {

/// Where all of an array lives. Any mixture can be copied from as pinned memory is.
template <class Backend, class T>
Residence residence_of(const Lattice<Backend>& lattice, const LinkArray<T>& array) {
  const auto& backend = lattice.context().backend();
  const Residence first = backend.locate(array.data[0]);
  for (int i = 1; i < array.arrays(); ++i) {
    if (backend.locate(array.data[i]) != first) return Residence::pinned;
  }
  return first;
}

/// Fills a field, span by span.
template <class Backend, class Stored, class Group>
class Importer {
  using Field = LinkField<Backend, Stored, Group>;

 public:
  /// Spans count through the own sites and so many layers of ghosts.
  STAPLER_COLD Importer(Field& field, Signs signs, int ghost_layers = 0)
      : lattice_(field.lattice()),
        region_(Region::own(lattice_.geometry(), ghost_layers)),
        refused_(lattice_.context()),
        out_{field.view(), signs, refused_.get()},
        pipe_(lattice_.context(), Towards::device, region_.size()) {
    field.set_signs(signs);
  }

  /// fill(host, chunk) writes each chunk to pinned memory, laid out as an ArrayView.
  template <class T, class Fill>
  void stream(Span sites, LinkOrder order, int rows, Fill fill) {
    pipe_.for_each_chunk(sites, Pipe<Backend>::staged_sites, [&](auto& slot, Span chunk) {
      std::byte* host = pipe_.staging(slot);
      fill(host, chunk);
      slot.lane->stream.copy(slot.device.data(), host, sizeof(T) * 24 * rows * chunk.count);
      unpack<T>(slot, chunk, order, rows);
    });
  }

  template <class T>
  void from(const LinkArray<T>& array, Span sites) {
    const auto gather = [&](std::byte* to, Span chunk, auto copy) {
      for (const auto& run : runs_of(array, region_, chunk)) {
        copy(to, run.data, run.count * sizeof(T));
        to += run.count * sizeof(T);
      }
    };
    switch (residence_of(lattice_, array)) {
      case Residence::device: {
        const LinkArray<const T> input{
            array.order, {{array.data[0], array.data[1], array.data[2], array.data[3]}}};
        from_view(ArrayView<const T>(input, region_), sites);
        break;
      }
      case Residence::pinned:
        pipe_.for_each_chunk(sites, Pipe<Backend>::direct_sites, [&](auto& slot, Span chunk) {
          gather(slot.device.data(), chunk, [&](auto... what) { slot.lane->stream.copy(what...); });
          unpack<T>(slot, chunk, array.order, 3);
        });
        break;
      case Residence::pageable:
        stream<T>(sites, array.order, 3,
                  [&](std::byte* host, Span chunk) { gather(host, chunk, parallel_copy); });
    }
  }

  template <class View>
  void from_view(const View& in, std::optional<Span> sites = {}) {
    copy_links(lattice_, out_, in, {SiteOrder::natural(), region_, sites});
  }

  /// Later kernels see the sites so far.
  void join() { pipe_.join(); }

  /// Waits for all sites, and throws if a link was not in the group.
  void finish(const std::string& source = "the array") {
    join();
    const Tally refused = refused_.read();
    if (refused.count == 0) return;
    throw InvalidLinks(concat(source, " has ", refused.count, " link(s) that are not ",
                              is_within<Group, SU3> ? "SU(3)" : "unitary", " to ", group_tolerance,
                              ", first at ", refused.first(lattice_.geometry()),
                              ": not a gauge field, or another order or phases than declared"));
  }

 private:
  template <class T>
  void unpack(typename Pipe<Backend>::Slot& slot, Span chunk, LinkOrder order, int rows) {
    const ArrayView<const T> in(reinterpret_cast<const T*>(slot.device.data()), order, region_,
                                chunk, rows);
    copy_links(lattice_, out_, in, {SiteOrder::natural(), region_, chunk, &slot.lane->stream});
  }

  Lattice<Backend> lattice_;
  Region region_;
  DeviceCounts<Backend, Tally> refused_;
  Admitting<decltype(std::declval<Field&>().view())> out_;
  Pipe<Backend> pipe_;
};

template <class T>
Signs signs_of(const LinkArray<T>& array) {
  return {array.phases.value_or(Phases::none), array.hops.value_or(Hops::one)};
}

}  // namespace detail

/// A new field with the links of an array, in either precision. For SU3 and U3, links outside the
/// group are refused, and rounding errors such as those of a widened float are removed.
template <class Choice = double, class Group = General, class Backend, class T>
auto import_links(const Lattice<Backend>& lattice, const LinkArray<T>& array) {
  const detail::TraceRange range(lattice, "stapler: import links");
  lattice.ranks().together([&] { detail::require_plain(array, lattice.geometry()); });
  LinkField<Backend, StorageFor<Choice>, Group> field(lattice, Uninitialized{});
  detail::Importer importer(field, detail::signs_of(array));
  importer.from(array, {0, lattice.geometry().local_volume()});
  importer.finish();
  return field;
}

/// The same for SU(3). Links that are further than 1e-4 from it throw InvalidLinks.
template <class Choice = double, class Backend, class T>
GaugeField<Backend, Choice> import_gauge(const Lattice<Backend>& lattice,
                                         const LinkArray<T>& array) {
  return import_links<Choice, SU3>(lattice, array);
}

/// A copy of a field in another storage, or as links of another group, under the rules of import.
template <class Choice, class Group = void, class Backend, class Stored, class From>
auto convert(const LinkField<Backend, Stored, From>& in) {
  using To = std::conditional_t<std::is_void_v<Group>, From, Group>;
  LinkField<Backend, StorageFor<Choice>, To> out(in.lattice(), Uninitialized{});
  detail::Importer importer(out, Signs{});
  importer.from_view(in.view());
  importer.finish("the field");
  out.set_signs(in.signs());
  return out;
}

}  // namespace stapler
