// The cases for Wilson and clover quarks, checked against the naive operator, and for moving
// half-Wilson fields.
#pragma once

#include "harness.hpp"

namespace bench {

/// The customary counts for one site and source.
inline constexpr double wilson_flops = 1320, clover_flops = 504;

template <int Spins, class P>
inline constexpr double vector_bytes = stapler::detail::vector_bytes<stapler::WithSpins<Spins, P>>;

template <class P, int Sources, class Backend>
Outcome wilson_dslash(const Harness<Backend>& h) {
  const int sources = h.sources(Sources);
  using stapler::Sites;
  const stapler::WilsonOperator op(h.template gauge<double>(), {0.125});
  const auto exact =
      stapler::random_sources<4>(h.lattice(), sources, stapler::Noise::gaussian, {1}, Sites::odd);
  const auto in = stapler::convert<P>(exact);
  stapler::SpinorField<Backend, P> out(h.lattice(), sources, Sites::even);
  const Timing timing = h.time([&] { op.dslash(out, in); });
  const auto last = naive::vectors_of(exact, sources - 1);
  const naive::Wilson dense{h.table(), 0.125};
  return {timing,
          naive::relative_error(naive::vectors_of(out, sources - 1), dense.dslash(std::cref(last)),
                                20'000),
          naive::tolerance<P>, (op.template link_bytes<P>() + 2 * sources * vector_bytes<4, P>) / 2,
          sources * wilson_flops / 2};
}

inline constexpr stapler::Kappa light_kappa{0.1342};
inline constexpr stapler::Clover improved{1.769};

/// The first `count` spins and colours of the points at t = 0, 2, 4...
template <class Backend>
stapler::SpinorField<Backend> first_point_sources(const Harness<Backend>& h, int count) {
  stapler::SpinorField<Backend> b(h.lattice(), count);
  const auto array = h.lattice().context().template allocate<double>(h.array_size() / 3 * count);
  constexpr auto basis = stapler::GammaBasis::degrand_rossi;
  stapler::export_vectors(
      stapler::milc_order(array.data()),
      stapler::point_sources_at<4>(h.lattice(), points_for(h.lattice(), count, 12)), basis,
      stapler::Batch{0, count});
  stapler::import_vectors(b, stapler::milc_order(array.data()), basis);
  return b;
}

/// The largest residual: as reported, and by the naive operator for the last source.
template <class Backend, class Field>
double clover_residual(const Harness<Backend>& h, stapler::Kappa kappa,
                       const stapler::Solved<Field>& solved, const Field& b) {
  const naive::Wilson dense{h.table(), kappa.value, improved.csw};
  const auto last = naive::vectors_of(solved.solution, b.count() - 1);
  return std::max(naive::relative_error({last.extents, dense.apply(std::cref(last))},
                                        naive::vectors_of(b, b.count() - 1)),
                  solved.report.residual());
}

/// M x = b on the whole lattice.
template <int Sources, class Backend>
Outcome clover_bicgstab(const Harness<Backend>& h) {
  const int sources = h.sources(Sources);
  const stapler::WilsonSolver solver(h.template gauge<double>(), light_kappa, improved);
  const auto b = first_point_sources(h, sources);
  const auto [timing, solved] = h.time_result([&] { return solver.solve(b); });
  const stapler::SolveReport& report = solved->report;

  // An iteration has four hops with a clover term each, and moves 19 vectors and the correction.
  const auto bytes = [&](auto p) {
    using P = decltype(p);
    const double shared =
        4.0 * (solver.dirac().template link_bytes<P>() + 8 * stapler::detail::Packing<P, 36>::size);
    return (shared +
            sources * (19 * vector_bytes<4, P> + 2 * vector_bytes<4, stapler::detail::RealOf<P>>)) /
           2;
  };
  const int iterations = report.iterations();
  return {timing,
          clover_residual(h, light_kappa, *solved, b),
          1e-10,
          iterations *
              (report.inner == stapler::Precision::half ? bytes(stapler::Half{}) : bytes(float{})),
          iterations * sources * 2 * (wilson_flops + clover_flops + 240),
          iterations};
}

/// The links' packing, the clover term and its inverse, in double.
template <class Backend>
Outcome clover_setup(const Harness<Backend>& h) {
  const auto gauge = h.template gauge<double>();
  const auto [timing, solver] =
      h.time_result([&] { return stapler::WilsonSolver(gauge, light_kappa, improved); });
  const auto psi = stapler::random_sources<4>(h.lattice(), 1, stapler::Noise::gaussian, {1});
  auto out = stapler::shaped_like<double>(psi);
  solver->dirac().clover_inverse(out, psi);
  const naive::Wilson dense{h.table(), light_kappa.value, improved.csw};
  const auto inverse = naive::vectors_of(out);
  return {timing,
          naive::relative_error(naive::vectors_of(psi), dense.clover(std::cref(inverse)), 20'000),
          naive::tolerance<double>, 3 * 576 + solver->dirac().template link_bytes<double>() / 2.0,
          0};
}

/// Twelve half-Wilson fields to or from an array in MILC order, which is in float unless they are
/// in double. With a device array this times the kernel; with a pinned one, the transfer.
template <class P, Way Which, stapler::Residence Where, class Backend>
Outcome half_wilson(const Harness<Backend>& h) {
  using T = stapler::detail::RealOf<P>;
  constexpr int sources = 12;
  const std::size_t reals = h.array_size() / 6 * sources;
  const auto& context = h.lattice().context();
  constexpr bool pinned = Where == stapler::Residence::pinned;
  stapler::PinnedVector<Backend, T> host(reals);
  for (std::size_t i = 0; i < reals; ++i) host.data()[i] = static_cast<T>(i % 1009) / 1009;
  const auto device = context.template allocate<T>(pinned ? 1 : reals);
  const auto array = stapler::milc_order(pinned ? host.data() : device.data());
  if (!pinned) context.backend().stream().copy(device.data(), host.data(), reals * sizeof(T));

  stapler::HalfWilsonField<Backend, P> field(h.lattice(), sources);
  stapler::import_vectors(field, array);
  const Timing timing = h.time([&] {
    Which == Way::in ? stapler::import_vectors(field, array)
                     : stapler::export_vectors(array, field);
  });
  stapler::export_vectors(array, field);
  if (!pinned) context.backend().stream().copy(host.data(), device.data(), reals * sizeof(T));
  context.synchronize();
  double error = 0;
  for (std::size_t i = 0; i < reals; ++i)
    error = std::max<double>(std::fabs(host.data()[i] - static_cast<T>(i % 1009) / 1009), error);
  return {timing, error, std::is_same_v<P, stapler::Half> ? 1.6e-5 : 0,
          sources * (12 * sizeof(T) + (pinned ? 0 : vector_bytes<2, P>)), 0};
}

/// A bare copy of the bytes of twelve half-Wilson fields in double, to or from pinned memory.
template <Way Which, class Backend>
Outcome bus(const Harness<Backend>& h) {
  const std::size_t bytes = 2 * h.array_size() * sizeof(double);
  const auto& context = h.lattice().context();
  stapler::PinnedVector<Backend, char> host(bytes);
  const auto device = context.template allocate<char>(bytes);
  auto& stream = context.backend().stream();
  std::fill_n(host.data(), bytes, Which == Way::in ? 1 : 0);
  stream.fill(device.data(), Which == Way::in ? 0 : 1, bytes);
  const Timing timing = h.time([&] {
    stream.copy(Which == Way::in ? device.data() : host.data(),
                Which == Way::in ? host.data() : device.data(), bytes);
  });
  stream.copy(host.data(), device.data(), bytes);
  context.synchronize();
  return {timing, static_cast<double>(bytes - std::count(host.data(), host.data() + bytes, 1)), 0,
          12 * 96, 0};
}

template <class Backend>
std::vector<Case<Backend>> wilson_cases() {
  using stapler::Half;
  std::vector<Case<Backend>> cases{{"wilson_dslash.double", wilson_dslash<double, 1>, true},
                                   {"wilson_dslash.single", wilson_dslash<float, 1>, true},
                                   {"wilson_dslash.half", wilson_dslash<Half, 1>, true},
                                   {"wilson_dslash.single.rhs12", wilson_dslash<float, 12>, true},
                                   {"wilson_dslash.half.rhs12", wilson_dslash<Half, 12>, true},
                                   {"clover_bicgstab", clover_bicgstab<1>, true},
                                   {"clover_bicgstab.rhs12", clover_bicgstab<12>, true},
                                   {"clover_setup", clover_setup, true},
                                   {"half_wilson.bus.load", bus<Way::in>, true},
                                   {"half_wilson.bus.retrieve", bus<Way::out>, true}};
  const auto add = [&](const std::string& policy, auto p) {
    using P = decltype(p);
    using stapler::Residence;
    cases.insert(
        cases.end(),
        {{"half_wilson.pack." + policy, half_wilson<P, Way::in, Residence::device>, true},
         {"half_wilson.unpack." + policy, half_wilson<P, Way::out, Residence::device>, true},
         {"half_wilson.load." + policy, half_wilson<P, Way::in, Residence::pinned>, true},
         {"half_wilson.retrieve." + policy, half_wilson<P, Way::out, Residence::pinned>, true}});
  };
  add("double2", stapler::double2{});
  add("float4", stapler::float4{});
  add("float2", stapler::float2{});
  add("half", Half{});
  return cases;
}

}  // namespace bench
