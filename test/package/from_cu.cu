// This file and from_cpp.cpp instantiate the same templates, and pass a field between them. Either
// order of linking must give the same number.
#include <cstdio>
#include <stapler/gauge/observables.hpp>
#include <stapler/smear.hpp>

stapler::GaugeField<stapler::Cpu> field_from_cpp(double& plaquette);

int main() {
  double there = 0;
  const auto gauge = field_from_cpp(there);
  double here = stapler::plaquette(gauge).mean();
  if (stapler::Cuda::available()) {
    const stapler::Lattice lattice(stapler::Context<stapler::Cuda>(), gauge.lattice().extents());
    here = stapler::plaquette(stapler::warm_start(lattice, {1})).mean();
  }
  std::printf("%a\n", there);
  return there > 0.1 && std::fabs(here - there) < 1e-13 ? 0 : 1;
}
