// The cases for gauge fields, smearing and transfers. Each calls the library as a user would, and
// then checks what it timed against the naive code, on sites spread over the whole lattice.
#pragma once

#include <filesystem>

#include "harness.hpp"

namespace bench {

inline constexpr std::size_t sampled_sites = 1000;
/// For HISQ, where each naive link needs several hundred others.
inline constexpr std::size_t few_sites = 24;

/// The flops of a 3x3 complex product, and of the twelve staples of a site's four links.
inline constexpr double product_flops = 198;
inline constexpr double fat_flops = 4 * 12 * (4 * product_flops + 36);
inline constexpr double long_flops = 4 * (2 * product_flops + 18);
inline constexpr double unitarize_flops = 4 * 1147;  // the customary count

/// Of a site's four links.
template <class Real>
constexpr double site_bytes(int reals_per_link) {
  return 4.0 * reals_per_link * sizeof(Real);
}

inline stapler::PathCoefficients asqtad() { return stapler::PathCoefficients::asqtad({0.88}); }

template <class Field>
double sampled_error(const Field& field, const naive::Links& expected,
                     std::size_t sites = sampled_sites) {
  return naive::relative_error(naive::table_of(field), expected, sites);
}

/// The larger error of the fat and the long links.
template <class Field>
double improved_error(const Field& fat, const Field& naik, const naive::Links& u,
                      const naive::Coefficients& c, std::size_t sites) {
  return std::max(sampled_error(fat, naive::fat(u, c), sites),
                  sampled_error(naik, naive::naik(u, c), sites));
}

template <class Field>
double hisq_error(const Field& fat, const Field& naik, const naive::Links& u) {
  return improved_error(fat, naik, naive::unitarized(naive::fat(u, naive::fat7())),
                        naive::hisq_second_level(0), few_sites);
}

/// With a Mask, halos are sent in those directions even on one rank, as part of every call.
template <class Real, int Mask = 0, stapler::HaloMethod Method = stapler::HaloMethod::automatic,
          class Backend>
Outcome fat(const Harness<Backend>& h) {
  stapler::Decomposition decomposition = h.lattice().decomposition();
  decomposition.partition |= Mask;
  if (Method != stapler::HaloMethod::automatic) decomposition.method = Method;
  const auto gauge = h.template gauge<Real>(decomposition);
  stapler::GeneralField<Backend, Real> out(gauge.lattice());
  const Timing timing = h.time([&] { stapler::fat_links(out, gauge, asqtad()); });
  return {timing, sampled_error(out, naive::fat(h.links(), naive::asqtad(0.88))),
          naive::tolerance<Real>, site_bytes<Real>(12 + 18), fat_flops};
}

template <class Real, class Backend>
Outcome long_links(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<Real>();
  stapler::GeneralField<Backend, Real> out(h.lattice());
  const Timing timing = h.time([&] { stapler::long_links(out, gauge, asqtad()); });
  return {timing, sampled_error(out, naive::naik(h.links(), naive::asqtad(0.88))),
          naive::tolerance<Real>, site_bytes<Real>(12 + 18), long_flops};
}

template <class Real, class Backend>
Outcome unitarize(const Harness<Backend>& h) {
  const auto v = stapler::fat_links(h.template gauge<Real>(), stapler::PathCoefficients::fat7());
  stapler::UnitaryField<Backend, Real> w(h.lattice());
  const Timing timing = h.time([&] { stapler::unitarize(w, v); });
  return {timing, sampled_error(w, naive::unitarized(naive::fat(h.links(), naive::fat7()))),
          naive::tolerance<Real>, site_bytes<Real>(18 + 18), unitarize_flops};
}

template <class Real, class Backend>
Outcome hisq(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<Real>();
  const Timing timing = h.time([&] { stapler::hisq_links(gauge); });
  const auto links = stapler::hisq_links(gauge);
  return {timing, hisq_error(links.fat, links.naik, h.links()), naive::tolerance<Real>,
          site_bytes<Real>(12 + 2 * 18), 2 * fat_flops + unitarize_flops + long_flops};
}

enum class Levels { one, hisq };

/// From one host array in MILC order, with phases, to two.
template <Levels Kind, class Vector, class Backend>
Outcome host_to_host(const Harness<Backend>& h) {
  using stapler::milc_order;
  constexpr auto phases = stapler::Phases::staggered;
  const auto& lattice = h.lattice();
  const std::size_t size = h.array_size();
  Vector u(size);
  Vector fat(size);
  Vector naik(size);
  const auto in = milc_order(u).with_phases(phases);
  const stapler::ImprovedArrays out{milc_order(fat).with_phases(phases),
                                    milc_order(naik).with_phases(phases, stapler::Hops::three)};
  stapler::export_links(in, h.template gauge<double>());

  const Timing timing = h.time([&] {
    if constexpr (Kind == Levels::hisq) {
      stapler::hisq_links<double>(lattice, out, in);
    } else {
      stapler::improved_links<double>(lattice, out, in, asqtad());
    }
  });
  const auto found_fat = stapler::import_links(lattice, out.fat);
  const auto found_naik = stapler::import_links(lattice, out.naik);
  const double error = Kind == Levels::hisq ? hisq_error(found_fat, found_naik, h.links())
                                            : improved_error(found_fat, found_naik, h.links(),
                                                             naive::asqtad(0.88), sampled_sites);
  return {timing, error, naive::tolerance<double>, site_bytes<double>(3 * 18),
          fat_flops + long_flops + (Kind == Levels::hisq ? fat_flops + unitarize_flops : 0)};
}

/// The floor of the host-to-host cases: bare copies of one field up and two down, all at once.
template <class Backend>
Outcome bus(const Harness<Backend>& h) {
  const auto& context = h.lattice().context();
  const std::size_t size = h.array_size();
  const std::size_t bytes = size * sizeof(double);
  stapler::PinnedVector<Backend, double> host(3 * size);
  std::ranges::fill(host, 1.0);
  const auto device = context.template allocate<double>(3 * size);
  auto& down = context.backend().stream();
  auto& up = context.lane(0).stream;
  down.fill(device.data(), 0, 3 * bytes);
  const Timing timing = h.time([&] {
    up.copy(device.data(), host.data(), bytes);
    down.copy(host.data() + size, device.data() + size, 2 * bytes);
    up.synchronize();
  });
  return {timing, *std::max_element(host.begin() + size, host.end()), 0, site_bytes<double>(3 * 18),
          0};
}

template <Way Direction, class Backend, class T>
Outcome transfer(const Harness<Backend>& h, const stapler::LinkArray<T>& array) {
  const auto gauge = h.template gauge<double>();
  stapler::export_links(array, gauge);
  const Timing timing = Direction == Way::in
                            ? h.time([&] { stapler::import_gauge(h.lattice(), array); })
                            : h.time([&] { stapler::export_links(array, gauge); });
  return {timing, sampled_error(stapler::import_gauge(h.lattice(), array), h.links()),
          naive::tolerance<double>, site_bytes<double>(18), 0};
}

template <Way Direction, class Vector, class Backend>
Outcome host_transfer(const Harness<Backend>& h) {
  Vector links(h.array_size());
  return transfer<Direction>(h, stapler::milc_order(links));
}

template <Way Direction, class Backend>
Outcome device_transfer(const Harness<Backend>& h) {
  const auto links = h.lattice().context().template allocate<double>(h.array_size());
  Outcome outcome = transfer<Direction>(h, stapler::milc_order(links.data()));
  outcome.bytes_per_site *= 2;
  return outcome;
}

/// A 64-bit ILDG file in the page cache.
template <class Backend>
Outcome read_file(const Harness<Backend>& h) {
  const auto path = std::filesystem::temp_directory_path() /
                    ("stapler-bench-" + h.lattice().ranks().broadcast(std::to_string(getpid())));
  const auto remove = [](const std::filesystem::path* file) { unlink(file->c_str()); };
  const std::unique_ptr<const std::filesystem::path, decltype(remove)> cleanup(&path, remove);
  stapler::write_gauge(path, h.template gauge<double>());
  const auto read = [&] {
    return stapler::read_gauge<double>(h.lattice().context(), path,
                                       {{}, {}, {}, h.lattice().decomposition()});
  };
  const Timing timing = h.time(read);
  return {timing, sampled_error(read(), h.links()), naive::tolerance<double>,
          site_bytes<double>(18), 0};
}

template <class Backend>
Outcome plaquette(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<double>();
  double found = 0;
  const Timing timing = h.time([&] { found = stapler::plaquette(gauge).mean(); });
  return {timing, std::fabs(found / naive::plaquette(naive::table_of(gauge)) - 1),
          naive::tolerance<double>, site_bytes<double>(12), 6 * (2 * product_flops + 36)};
}

/// The error is the change of the action under over-relaxation, which must keep it.
template <class Backend>
Outcome heatbath(const Harness<Backend>& h) {
  auto gauge = h.template gauge<double>();
  stapler::Heatbath chain({6.0, stapler::Seed{2}});
  const Timing timing = h.time([&] { chain.sweep(gauge); });
  const double before = naive::plaquette(naive::table_of(gauge));
  stapler::overrelax(gauge);
  return {timing, std::fabs(naive::plaquette(naive::table_of(gauge)) / before - 1),
          naive::tolerance<double>, 5 * site_bytes<double>(4 * 12 + 18),
          5 * 4 * (13 * product_flops + 600)};
}

template <class Backend>
std::vector<Case<Backend>> link_cases() {
  using Pinned = stapler::PinnedVector<Backend, double>;
  using Pageable = std::vector<double>;
  return {{"fat.double", fat<double>},
          {"fat.single", fat<float>},
          {"long.double", long_links<double>},
          {"long.single", long_links<float>},
          {"unitarize.double", unitarize<double>},
          {"unitarize.single", unitarize<float>},
          {"hisq.double", hisq<double>},
          {"hisq.single", hisq<float>},
          {"fat_host.double", host_to_host<Levels::one, Pinned>, true},
          {"plaquette.double", plaquette},
          {"heatbath.double", heatbath},
          {"halo.fat.double.t", fat<double, 8>},
          {"halo.fat.double.z", fat<double, 4>},
          {"halo.fat.double.y", fat<double, 2>},
          {"halo.fat.double.x", fat<double, 1>},
          {"halo.fat.double.xyzt", fat<double, 15>},
          {"halo.fat.single.t", fat<float, 8>},
          {"halo.fat.single.xyzt", fat<float, 15>},
          {"halo.standard.double.t", fat<double, 8, stapler::HaloMethod::standard>},
          {"halo.standard.double.xyzt", fat<double, 15, stapler::HaloMethod::standard>},
          {"host.bus", bus},
          {"host.asqtad.pageable", host_to_host<Levels::one, Pageable>, true},
          {"host.hisq.pinned", host_to_host<Levels::hisq, Pinned>, true},
          {"host.hisq.pageable", host_to_host<Levels::hisq, Pageable>, true},
          {"import.pinned", host_transfer<Way::in, Pinned>, true},
          {"import.pageable", host_transfer<Way::in, Pageable>, true},
          {"import.device", device_transfer<Way::in>, true},
          {"export.pinned", host_transfer<Way::out, Pinned>, true},
          {"export.pageable", host_transfer<Way::out, Pageable>, true},
          {"export.device", device_transfer<Way::out>, true},
          {"read.ildg", read_file}};
}

}  // namespace bench
