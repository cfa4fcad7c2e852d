// A kernel of your own: one step of spatial APE smearing. It is one struct, and runs on any
// precision, storage and back end.
#include <cstdio>
#include <stapler/stapler.hpp>

namespace {

template <class Out, class Links>
struct SpatialApe {
  Out out;
  Links u;
  typename Links::Real alpha;

  STAPLER_HD void operator()(stapler::Site x, int mu) const {
    auto link = u(x, mu);
    if (mu < 3) {
      link = (1 - alpha) * link;
      for (int a = 0; a < 3; ++a) {
        if (a != mu) link += alpha / 4 * stapler::staple(u, u, x, mu, a);
      }
    }
    out.store(x, mu, link);
  }
};

template <class Backend>
bool smooths() {
  const stapler::Context<Backend> context;
  const stapler::Lattice lattice(context, {8, 8, 8, 8});
  const auto gauge = stapler::warm_start<double>(lattice, stapler::Seed{7});

  stapler::GeneralField<Backend> sums(lattice);
  using Kernel = SpatialApe<decltype(sums.view()), decltype(gauge.view())>;
  stapler::for_each_link(lattice, Kernel{sums.view(), gauge.view(), 0.5});

  stapler::GaugeField<Backend> smeared(lattice);
  stapler::unitarize(smeared, sums);
  const double before = stapler::plaquette(gauge).spatial;
  const double after = stapler::plaquette(smeared).spatial;
  std::printf("%s: spatial plaquette %.6f before and %.6f after\n", Backend::name, before, after);
  return after > before;
}

}  // namespace

int main() try {
#ifdef __CUDACC__
  if (stapler::Cuda::available()) return smooths<stapler::Cuda>() ? 0 : 1;
#endif
  return smooths<stapler::Cpu>() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
