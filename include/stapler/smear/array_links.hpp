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

inline int slice_sites(const Extents& n) { return n[0] * n[1] * n[2]; }

/// Thin, so that the first results can leave early; but not so thin that launches dominate.
inline Window streaming_window(const Geometry& geometry) {
  constexpr int sites_per_launch = 65'536;
  const Extents& n = geometry.local_extents();
  return {3, std::max(2, std::min(sites_per_launch / slice_sites(n), n[3]))};
}

/// Queues the download of some time slices, which may wrap around the boundary.
template <class Backend, class T, class Field>
void send_slices(Exporter<Backend>& exporter, const LinkArray<T>& array, const Field& field,
                 const Region& slices) {
  const Extents& n = field.lattice().geometry().local_extents();
  const int slice = slice_sites(n);
  const int before_boundary = std::min(slices.extents[3], n[3] - slices.origin[3]);
  exporter.to(array, field, {slices.origin[3] * slice, before_boundary * slice});
  exporter.to(array, field, {0, (slices.extents[3] - before_boundary) * slice});
}

/// Checks the arrays, and gives the lattice to work on. An extended input brings a border in every
/// direction, so its lattice has ghosts in every direction.
template <class Backend, class In, class Out>
Lattice<Backend> lattice_for(const Lattice<Backend>& lattice, const LinkArray<In>& in,
                             const ImprovedArrays<Out>& out) {
  const Geometry& geometry = lattice.geometry();
  lattice.ranks().together([&] {
    require_fit(in, geometry);
    for (const auto& [array, hops] :
         {std::pair(&out.fat, Hops::one), std::pair(&out.naik, Hops::three)}) {
      require_output(*array, hops, geometry);
      require_disjoint(*array, in, geometry);
    }
    require_disjoint(out.fat, out.naik, geometry);
  });
  if (in.border == 0) return lattice;
  Decomposition extended = lattice.decomposition();
  extended.grid = lattice.placement().grid;
  extended.partition = 15;
  extended.method = HaloMethod::extended;
  return {lattice.context(), lattice.extents(), extended};
}

/// Uploads an array into a field, up to a later time slice at each call.
template <class Backend, class Stored, class Group, class T>
class Upload {
 public:
  Upload(LinkField<Backend, Stored, Group>& field, const LinkArray<T>& array)
      : array_(array),
        geometry_(field.lattice().geometry()),
        importer_(field, signs_of(array), array.border) {}

  FatPlan plan() {
    return {streaming_window(geometry_), array_.border > 0 ? Ghosts::given : Ghosts::stale, false,
            [this](int slices) { up_to(slices); }};
  }

  void up_to(int slices) {
    const int sites = slice_sites(array_.extents(geometry_)) * (slices + 2 * array_.border);
    if (sites <= sent_) return;
    importer_.from(array_, {sent_, sites - sent_});
    importer_.join();
    sent_ = sites;
  }

  void finish() { importer_.finish(); }

 private:
  const LinkArray<T>& array_;
  const Geometry& geometry_;
  Importer<Backend, Stored, Group> importer_;
  int sent_ = 0;
};

/// The last level of smearing, with fat and long links leaving together.
template <class Out, class Field>
void improve_to_arrays(const ImprovedArrays<Out>& out, const Field& in, const PathCoefficients& c,
                       FatPlan plan) {
  auto links = new_improved_links(in);
  Exporter exporter(in.lattice());
  plan.made = [&](const Region& slices) {
    send_slices(exporter, out.fat, links.fat, slices);
    send_slices(exporter, out.naik, links.naik, slices);
  };
  improve(links.fat, &links.naik, in, c, plan);
  exporter.finish();
}

/// The same while the input is still arriving, on a lattice without ghosts. Long links need only
/// two more slices, so they fill the bus until the first fat links are ready.
template <class Out, class Field, class Upload>
void improve_in_duplex(const ImprovedArrays<Out>& out, const Field& in, const PathCoefficients& c,
                       Upload& upload) {
  constexpr int sent_singly = 8;
  const Geometry& geometry = in.lattice().geometry();
  const int extent = geometry.extent(3);
  FatPlan plan = upload.plan();
  auto links = new_improved_links(in);
  prepare_output(links.naik, in, c, Hops::three);
  Exporter exporter(in.lattice());

  int long_done = 0;
  plan.need = [&](int slices) {
    while (long_done < (slices == extent ? extent : slices - 2)) {
      const bool early = long_done + 3 < sent_singly && plan.window.width < extent;
      const int arrived = early ? std::min(long_done + 3, slices) : slices;
      const int ready = arrived == extent ? extent : arrived - 2;
      const Region fresh = Region::own(geometry).slices(3, long_done, ready - long_done);
      upload.up_to(arrived);
      copy_links(in.lattice(), links.naik.view(), long_links_of(in, c), {long_order, fresh});
      send_slices(exporter, out.naik, links.naik, fresh);
      long_done = ready;
    }
  };
  plan.made = [&](const Region& slices) { send_slices(exporter, out.fat, links.fat, slices); };
  improve(links.fat, static_cast<decltype(links.fat)*>(nullptr), in, c, plan);
  exporter.finish();
}

}  // namespace detail

/// Fat and long links of an array. `Choice` is the storage on the device, and `Group` what the
/// input must be in. The outputs get the input's phases. After an error their contents are
/// unspecified.
template <class Choice = double, class Group = SU3, class Backend, class Out, class In>
void improved_links(const Lattice<Backend>& lattice, const ImprovedArrays<Out>& out,
                    const LinkArray<In>& in, const PathCoefficients& c) {
  if (!is_within<Group, SU3> && !in.phases) {
    throw InvalidArgument(
        "links that are not SU(3) do not show whether they carry phases: say so with "
        "with_phases()");
  }
  LinkField<Backend, StorageFor<Choice>, Group> links(detail::lattice_for(lattice, in, out),
                                                      Uninitialized{});
  detail::Upload upload(links, in);
  if (links.lattice().geometry().partitioned()) {
    detail::improve_to_arrays(out, links, c, upload.plan());
  } else {
    detail::improve_in_duplex(out, links, c, upload);
  }
  upload.finish();
}

/// HISQ links of an array. The outputs are written only once the input has passed all checks.
template <class Choice = double, class Backend, class Out, class In>
UnitarizeReport hisq_links(const Lattice<Backend>& lattice, const ImprovedArrays<Out>& out,
                           const LinkArray<In>& in, NaikEpsilon epsilon = {},
                           const UnitarizeSettings& settings = {}) {
  using Stored = StorageFor<Choice>;
  UnitaryField<Backend, WithCodec<Stored>> w(detail::lattice_for(lattice, in, out),
                                             Uninitialized{});
  const UnitarizeReport report = [&] {
    GaugeField<Backend, Stored> gauge(w.lattice(), Uninitialized{});
    detail::Upload upload(gauge, in);
    const auto unitarization = detail::queue_first_level(w, gauge, settings, upload.plan());
    upload.finish();
    return unitarization.report();
  }();
  detail::improve_to_arrays(out, w, PathCoefficients::hisq_second_level(epsilon),
                            {detail::streaming_window(w.lattice().geometry())});
  return report;
}

}  // namespace stapler
