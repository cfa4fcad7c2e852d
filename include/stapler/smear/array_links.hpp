// Smearing from an application's arrays to its arrays, in one call. The bus is far slower than the
// kernels, so time slices are smeared as they arrive and leave as they are done.
#pragma once

#include "stapler/field/export.hpp"
#include "stapler/smear/hisq.hpp"

namespace stapler {

/// Where fat and long links go.
template <class T>
struct ImprovedArrays {
  LinkArray<T> fat, naik;
};
template <class T>
ImprovedArrays(LinkArray<T>, LinkArray<T>) -> ImprovedArrays<T>;

namespace detail {

/// Thin, so that the first results can leave early; but not so thin that launches dominate.
inline Window streaming_window(const Geometry& geometry) {
  constexpr int sites_per_launch = 65'536;
  return {3, std::max(2, std::min(sites_per_launch / geometry.stride(3), geometry.extent(3)))};
}

/// Calls move(span) for the one or two runs of sites that make up some time slices.
template <class Move>
void for_each_span(const Geometry& geometry, const Region& slices, Move move) {
  const int slice = geometry.stride(3);
  const int before_boundary = std::min(slices.extents[3], geometry.extent(3) - slices.origin[3]);
  move(Span{slices.origin[3] * slice, before_boundary * slice});
  if (before_boundary < slices.extents[3])
    move(Span{0, (slices.extents[3] - before_boundary) * slice});
}

template <class Need, class Made>
struct Streaming {
  Need need;
  Made made;
};
template <class Need, class Made>
Streaming(Need, Made) -> Streaming<Need, Made>;

template <class In, class Out>
void check_arrays(const Geometry& geometry, const LinkArray<In>& in,
                  const ImprovedArrays<Out>& out) {
  require_fit(in, geometry);
  for (const LinkArray<Out>* array : {&out.fat, &out.naik}) {
    require_fit(*array, geometry);
    require_disjoint(*array, in, geometry);
    require_disjoint(*array, *array, geometry);
    checked(Signs{array->phases.value_or(Phases::none)}, geometry);
  }
  require_disjoint(out.fat, out.naik, geometry);
}

/// Uploads an array up to a time slice at each call.
template <class Importer, class T>
auto uploader(Importer& importer, const LinkArray<T>& array, const Geometry& geometry) {
  return [&importer, &array, slice = geometry.stride(3), sent = 0](int slices) mutable {
    if (slices <= sent) return;
    importer.from(array, {sent * slice, (slices - sent) * slice});
    importer.join();
    sent = slices;
  };
}

}  // namespace detail

/// Fat and long links of an array. `Choice` is the storage on the device, and `Group` what the
/// input must be in. The outputs get the input's phases. After an error their contents are
/// unspecified.
template <class Choice = double, class Group = SU3, class Backend, class Out, class In>
void improved_links(const Lattice<Backend>& lattice, const ImprovedArrays<Out>& out,
                    const LinkArray<In>& in, const PathCoefficients& c) {
  const Geometry& geometry = lattice.geometry();
  detail::check_arrays(geometry, in, out);
  LinkField<Backend, StorageFor<Choice>, Group> links(lattice, Uninitialized{});
  ImprovedLinks<Backend, Choice> result{{lattice, Uninitialized{}}, {lattice, Uninitialized{}}};
  detail::Importer importer(links, detail::signs_of(in));
  detail::Exporter exporter(lattice);
  detail::prepare_output(result.naik, links, c, Hops::three);
  const auto send = [&](const LinkArray<Out>& array, const auto& field, const Region& slices) {
    detail::for_each_span(geometry, slices, [&](Span sites) { exporter.to(array, field, sites); });
  };

  // Long links need only two more slices, so they fill the bus until the first fat links are ready.
  auto upload = detail::uploader(importer, in, geometry);
  int long_done = 0;
  const auto send_long = [&](int arrived) {
    upload(arrived);
    const int ready = arrived == geometry.extent(3) ? arrived : arrived - 2;
    if (ready <= long_done) return;
    const Region slices = Region::slices(geometry, 3, long_done, ready - long_done);
    detail::copy_links(lattice, result.naik.view(), detail::long_links_of(links, c),
                       {detail::long_order, slices});
    send(out.naik, result.naik, slices);
    long_done = ready;
  };
  const detail::Window window = detail::streaming_window(geometry);
  const auto need = [&](int slices) {
    for (int early = long_done + 3;
         early < std::min(slices, 8) && window.width < geometry.extent(3); ++early)
      send_long(early);
    send_long(slices);
  };
  const auto made = [&](const Region& slices) { send(out.fat, result.fat, slices); };
  detail::improve(result.fat, static_cast<decltype(result.fat)*>(nullptr), links, c, window,
                  detail::Streaming{need, made});
  importer.finish();
  exporter.finish();
}

/// HISQ links of an array. The outputs are written only once the input has passed all checks.
template <class Choice = double, class Backend, class Out, class In>
UnitarizeReport hisq_links(const Lattice<Backend>& lattice, const ImprovedArrays<Out>& out,
                           const LinkArray<In>& in, NaikEpsilon epsilon = {},
                           const UnitarizeSettings& settings = {}) {
  using Stored = StorageFor<Choice>;
  const Geometry& geometry = lattice.geometry();
  detail::check_arrays(geometry, in, out);
  const detail::Window window = detail::streaming_window(geometry);

  UnitaryField<Backend, WithCodec<Stored>> w(lattice, Uninitialized{});
  const UnitarizeReport report = [&] {
    GaugeField<Backend, Stored> gauge(lattice, Uninitialized{});
    detail::Importer importer(gauge, detail::signs_of(in));
    const auto unitarization = detail::queue_first_level(
        w, gauge, settings, window,
        detail::Streaming{detail::uploader(importer, in, geometry), detail::NoStreaming::made});
    importer.finish();
    return unitarization.report();
  }();

  ImprovedLinks<Backend, Choice> result{{lattice, Uninitialized{}}, {lattice, Uninitialized{}}};
  detail::Exporter exporter(lattice);
  const auto made = [&](const Region& slices) {
    detail::for_each_span(geometry, slices, [&](Span sites) {
      exporter.to(out.fat, result.fat, sites);
      exporter.to(out.naik, result.naik, sites);
    });
  };
  detail::improve(result.fat, &result.naik, w, PathCoefficients::hisq_second_level(epsilon), window,
                  detail::Streaming{detail::NoStreaming::need, made});
  exporter.finish();
  return report;
}

}  // namespace stapler
