// The prolongation P from a coarse lattice, and the restriction R = P† to it.
#pragma once

#include "stapler/multigrid/transfer_kernels.hpp"

namespace stapler {

namespace detail {

/// How many vectors the smallest block can keep apart, with so many numbers of one chirality on a
/// site.
inline std::int64_t capacity(const Blocking& blocking, int numbers) {
  return product(blocking.smallest()) * numbers;
}

STAPLER_COLD inline void require_room(const Blocking& blocking, int numbers, int vectors) {
  if (capacity(blocking, numbers) >= vectors) return;
  throw InvalidArgument(concat("a block of ", to_string(blocking.smallest()), " holds only ",
                               capacity(blocking, numbers),
                               " independent vectors of each chirality, not ", vectors));
}

}  // namespace detail

/// P takes colour i of a chirality on a coarse site to vector i, on that block and with that
/// chirality. `Policy` is that of the fine fields, which are spinors or coarse vectors.
template <class Backend, int Nc, class Policy = WithSpins<4, Half>>
class Transfer {
  static_assert(Nc % 8 == 0 && Nc >= 8 && Nc <= 32, "a transfer has 8, 16, 24 or 32 vectors");
  using Pieces = detail::Pieces<Policy>;

 public:
  using Fine = VectorField<Backend, Policy>;
  using Coarse = CoarseField<Backend, Nc, float>;

  /// From Nc vectors on all sites, which it makes orthonormal on each block. It throws if they are
  /// dependent on one.
  STAPLER_COLD Transfer(const Fine& vectors, const Blocking& blocking)
      : fine_(vectors.lattice()),
        blocking_(checked(vectors, blocking)),
        coarse_(coarsened(fine_, blocking)),
        table_(std::make_unique<Table>(fine_, coarse_.geometry(), blocking, Pieces::per_site,
                                       detail::chunks_of<Policy>)),
        basis_(fine_.context().template allocate<std::uint32_t>(
            Layout::words(fine_.geometry(), Nc, 2 * Pieces::per_site))) {
    using Kernel = detail::OrthonormaliseBlocks<Nc, Policy>;
    const detail::DeviceCounts<Backend, detail::Tally> counts(fine_.context());
    Backend::template launch_phases<Kernel::threads, 2>(
        fine_.context().backend().stream(), coarse_.geometry().local_volume(),
        Kernel{coarse_.geometry(), basis(), detail::vectors(vectors), counts.get()});
    const detail::Tally dependent = counts.read();
    if (dependent.count == 0) return;
    throw InvalidArgument(detail::concat("the vectors are linearly dependent or not finite on ",
                                         dependent.count, " chiral block(s), the first at coarse ",
                                         dependent.first_site(coarse_.geometry())));
  }

  const Lattice<Backend>& fine_lattice() const { return fine_; }
  /// It has a site for each block, on the same grid of ranks.
  const Lattice<Backend>& coarse_lattice() const { return coarse_; }
  const Blocking& blocking() const { return blocking_; }

  /// out = R in, from source `first` of the output on. Sites that `in` lacks count as zero.
  void to_coarse(Coarse& out, const Fine& in, int first = 0) const {
    launch<detail::Restrict>(in, out, first);
  }

  /// out = P in, on the sites of `out`, from source `first` of the input on.
  void to_fine(Fine& out, const Coarse& in, int first = 0) const {
    launch<detail::Prolong>(out, in, first);
  }

 private:
  using Layout = detail::Records<2 * Pieces::numbers>;
  using Table = detail::AggregateTable<Backend>;

  static Blocking checked(const Fine& vectors, const Blocking& blocking) {
    if (vectors.count() != Nc || vectors.sites() != Sites::all)
      throw InvalidArgument(detail::concat("the transfer needs ", Nc, " vectors on all sites, not ",
                                           vectors.count(), " on ", to_string(vectors.sites()),
                                           " sites"));
    const Extents& local = vectors.lattice().geometry().local_extents();
    for (int mu = 0; mu < 4; ++mu) {
      const int n = blocking.coarse[mu];
      if (blocking.fine == local && n > 0 && n % 2 == 0 && n <= local[mu]) continue;
      throw InvalidArgument(detail::concat(
          "a blocking of ", to_string(blocking.fine), " into ", to_string(blocking.coarse),
          " does not cut the local lattice ", to_string(local), " into even numbers of blocks"));
    }
    detail::require_room(blocking, Pieces::numbers * Pieces::per_site, Nc);
    return blocking;
  }

  static Lattice<Backend> coarsened(const Lattice<Backend>& fine, const Blocking& blocking) {
    const Extents& grid = fine.placement().grid;
    Extents extents = blocking.coarse;
    for (int mu = 0; mu < 4; ++mu) extents[mu] *= grid[mu];
    return {fine.context(), extents, {grid, fine.decomposition().partition}};
  }

  detail::BlockBasis<Nc, Policy> basis() const { return {table_->view(), {basis_.data(), Nc}}; }

  template <template <int, class, int> class Kernel>
  STAPLER_OUTLINE void launch(const Fine& fine, const Coarse& coarse, int first) const {
    require_same_lattice(fine.lattice(), fine_);
    require_same_lattice(coarse.lattice(), coarse_);
    if (coarse.sites() != Sites::all || first < 0 || first > coarse.count() - fine.count())
      throw InvalidArgument(detail::concat("the coarse field must have all sites, and ",
                                           fine.count(), " source(s) from number ", first, " on"));
    const auto run = [&](auto width) {
      using Body = Kernel<Nc, Policy, width.value>;
      const int groups = (fine.count() + width.value - 1) / width.value;
      Backend::template launch_phases<Body::threads, Body::resident>(
          fine_.context().backend().stream(), groups * coarse_.geometry().local_volume(),
          Body{{basis(), detail::vectors(fine), detail::vectors(coarse).from(first), fine.count(),
                Divisor(std::max(groups, 1)),
                fine_.geometry().local_volume() / (fine.sites() == Sites::all ? 1 : 2)}});
    };
    fine.count() == 1 ? run(std::integral_constant<int, 1>{})
                      : run(std::integral_constant<int, 4>{});
  }

  Lattice<Backend> fine_;
  Blocking blocking_;
  Lattice<Backend> coarse_;
  std::unique_ptr<const Table> table_;
  Buffer<Backend, std::uint32_t> basis_;
};

/// Between coarse fields of FineNc colours and coarser ones of Nc.
template <class Backend, int Nc, int FineNc = Nc>
using CoarseTransfer = Transfer<Backend, Nc, WithSpins<detail::coarse_kind(FineNc), float>>;

}  // namespace stapler
