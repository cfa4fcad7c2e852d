// A codec of your own: a U(3) link as two rows and the angle of its determinant. Every operation
// of the library then works on fields that use it.
#include <cstdio>
#include <stapler/stapler.hpp>

namespace {

struct Recon13 {
  using Holds = stapler::U3;
  static constexpr int reals = 13;

  template <class T>
  STAPLER_HD static stapler::Array<T, reals> pack(const stapler::Matrix<T>& link) {
    stapler::Array<T, reals> stored{};
    for (int k = 0; k < 6; ++k) {
      stored[2 * k] = link(k / 3, k % 3).re;
      stored[2 * k + 1] = link(k / 3, k % 3).im;
    }
    const auto det = stapler::determinant(link);
    stored[12] = std::atan2(det.im, det.re);
    return stored;
  }

  template <class T>
  STAPLER_HD static stapler::Matrix<T> unpack(const stapler::Array<T, reals>& stored) {
    stapler::Matrix<T> link{};
    for (int k = 0; k < 6; ++k) link(k / 3, k % 3) = {stored[2 * k], stored[2 * k + 1]};
    link = stapler::with_third_row(link);
    for (auto& z : link.row[2])
      z = stapler::Complex<T>{std::cos(stored[12]), std::sin(stored[12])} * z;
    return link;
  }
};

template <class Backend>
bool agrees() {
  using stapler::PathCoefficients;
  const stapler::Context<Backend> context;
  const stapler::Lattice lattice(context, {8, 8, 8, 8});
  const auto gauge = stapler::warm_start<double>(lattice, stapler::Seed{7});

  // HISQ step by step, with W in 13 reals.
  stapler::UnitaryField<Backend, stapler::Storage<stapler::double2, Recon13>> w(lattice);
  stapler::unitarize(w, stapler::fat_links(gauge, PathCoefficients::fat7()));
  const double ours =
      stapler::link_norm2(stapler::fat_links(w, PathCoefficients::hisq_second_level()));

  const double usual = stapler::link_norm2(stapler::hisq_links(gauge).fat);
  std::printf("%s: W takes %zu bytes; fat norm %.15f with 13 reals and %.15f with 18\n",
              Backend::name, w.bytes(), ours, usual);
  return std::fabs(ours - usual) < 1e-13;
}

}  // namespace

int main() try {
#ifdef __CUDACC__
  if (stapler::Cuda::available()) return agrees<stapler::Cuda>() ? 0 : 1;
#endif
  return agrees<stapler::Cpu>() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
