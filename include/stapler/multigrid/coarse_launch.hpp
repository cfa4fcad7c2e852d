// Chooses and queues the coarse operator's kernels.
#pragma once

#include "stapler/field/vector_halo.hpp"
#include "stapler/multigrid/coarse_kernel.hpp"
#include "stapler/multigrid/coarse_tensor_kernel.hpp"

namespace stapler::detail {

/// On these sites of the output, with the halo exchanged while the core is computed.
template <class Backend, int Nc, class M, class P>
STAPLER_OUTLINE void launch_coarse(const Lattice<Backend>& lattice,
                                   const CoarseWork<Nc, M, P>& work, Sites sites, Batch batch,
                                   Precision halo) {
  if (batch.count == 0) return;
  const Geometry& geometry = lattice.geometry();
  const auto launch = [&](int groups, auto make_kernel) {
    const auto run = [&](const Region& region, auto& stream) {
      const auto kernel = make_kernel(SiteBlocks(geometry, region, sites, groups));
      Backend::template launch_phases<kernel.threads, kernel.resident>(
          stream, kernel.sites.blocks(), kernel);
    };
    overlap(
        lattice, work.terms.links ? parity_depth(geometry, 1) : Extents{}, run, [&](auto& stream) {
          for (int parity = 0; parity < 2; ++parity) {
            if (has_parity(opposite(sites), parity))
              exchange(lattice, VectorCargo<P>{work.in[parity], parity, batch, halo}, {1}, stream);
          }
        });
  };

  using Real = RealOf<P>;
  if constexpr (!Backend::shares_host_memory && std::is_same_v<M, Half> && sizeof(Real) == 4 &&
                Nc % 8 == 0 && Nc <= 32) {
    using Kernel = CoarseTensorProduct<Nc, P>;
    if (batch.count >= 3 && Backend::template has_tensor_cores<Kernel>())
      return launch((batch.count + Kernel::width - 1) / Kernel::width,
                    [&](const SiteBlocks& blocks) { return Kernel{blocks, work, batch}; });
  }
  // So many sites' matrices are as much as L2 keeps from call to call.
  const int slots = work.terms.symmetric ? 5 : 9;
  const int cached = 22'000'000 / (4 * slots * StoredMatrix<Nc, M>::words(false));
  const auto launch_plain = [&](auto use, const Arrivals<Nc, Real>& arrivals) {
    launch(batch.count, [&](const SiteBlocks& blocks) {
      // The arrivals need their share of L2.
      const int kept = use.value == LinkUse::both_ends ? cached / 3 : cached;
      return CoarseProduct<Nc, M, P, use.value>{blocks, work, arrivals, batch.first, kept};
    });
  };
  if constexpr (CoarseProduct<Nc, M, P, LinkUse::one_end>::square == Nc / 2) {
    if (!work.terms.links && work.terms.symmetric)
      return launch_plain(std::integral_constant<LinkUse, LinkUse::none>{}, {});
  }
  // There a second pass costs more than reading each link twice.
  const bool in_cache = !Backend::shares_host_memory && geometry.local_volume() <= 2 * cached;
  if (sites != Sites::all || !work.terms.symmetric || !work.terms.site || !work.terms.links ||
      in_cache)
    return launch_plain(std::integral_constant<LinkUse, LinkUse::one_end>{}, {});

  using Layout = typename VectorFormat<WithSpins<coarse_kind(Nc), Real>>::Layout;
  const std::size_t words = Layout::words(geometry, 5 * batch.count, Nc / 2);
  const auto memory = lattice.context().template allocate<std::uint32_t>(2 * words);
  Arrivals<Nc, Real> arrivals;
  for (int parity = 0; parity < 2; ++parity)
    arrivals[parity].records = {memory.data() + parity * words, 5 * batch.count};
  launch_plain(std::integral_constant<LinkUse, LinkUse::both_ends>{}, arrivals);
  const Sweep sweep(geometry, Region::own(geometry), SiteOrder::natural());
  Backend::template launch<batch_threads, 4>(
      lattice.context().backend().stream(),
      (sweep.size() * (Nc / 2) + batch_threads - 1) / batch_threads * batch.count, batch_threads,
      GatherArrivals<Nc, M, P>{work, arrivals, batch.first, sweep, Divisor(batch.count)});
}

}  // namespace stapler::detail
