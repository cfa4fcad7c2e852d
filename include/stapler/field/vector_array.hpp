// Between vector fields and an application's arrays. An array holds one source after another, each
// as [site][spin][colour][re, im] over the field's sites.
#pragma once

#include "stapler/field/array_tile.hpp"
#include "stapler/field/link_array.hpp"
#include "stapler/field/vector_field.hpp"
#include "stapler/lattice/team.hpp"
#include "stapler/math/gamma.hpp"

namespace stapler {
namespace detail {

/// An array that kernels can reach.
template <class T, int Spins>
struct VectorArray {
  using Value = SiteVector<T, Spins>;
  Value* data;
  int first_source, sites;
  /// Where the odd sites begin, or -1 if the parities are mixed.
  int odd_start;
  GammaBasis basis;

  STAPLER_HD Value* entry(Site x, Spot at) const {
    const int n = natural_index<int>(x.local(), x.geometry().local_extents());
    const std::ptrdiff_t site = std::ptrdiff_t{at.source - first_source} * sites +
                                (odd_start < 0 ? n : at.parity * odd_start + n / 2);
    return data + site * chunks_in<Spins> + at.site % chunks_in<Spins>;
  }
};

template <class P, class T>
struct ImportVectors {
  Array<ParityVectors<P>, 2> field;
  VectorArray<T, spins_of<P>> array;

  STAPLER_HD void operator()(Site x, Spot at, int /*count*/) const {
    auto v = precision_cast<std::common_type_t<T, RealOf<P>>>(*array.entry(x, at));
    if constexpr (spins_of<P> == 4) {
      if (array.basis == GammaBasis::ukqcd) v = from_ukqcd(v);
    }
    field[at.parity].store(at.site, at.source, v);
  }

  static double bytes() { return vector_bytes<P> + sizeof(SiteVector<T, spins_of<P>>); }
};

template <class P, class T>
struct ExportVectors {
  static constexpr int sites = batch_threads, chunks = chunks_of<P>,
                       reals = 2 * numbers_in<spins_of<P>>;
  static constexpr bool all_sources = false;
  using Tile = ArrayTile<T, sites, reals>;

  Array<ParityVectors<P>, 2> field;
  VectorArray<T, spins_of<P>> array;

  STAPLER_HD void fill(Tile& tile, Site x, Spot at, int place, int /*part*/) const {
    auto v = precision_cast<std::common_type_t<T, RealOf<P>>>(field[at.parity](at.site, at.source));
    if constexpr (spins_of<P> == 4) {
      if (array.basis == GammaBasis::ukqcd) v = to_ukqcd(v);
    }
    tile.put(place, reinterpret_cast<T*>(array.entry(x, at)),
             bit_cast<Array<T, reals>>(precision_cast<T>(v)));
  }

  STAPLER_HD static int items(int /*sources*/) { return sites / 32; }

  STAPLER_HD void operator()(const Tile& tile, int filled, int /*source*/, int item,
                             int lane) const {
    tile.write(32 * item + lane, filled);
  }

  static double bytes() { return vector_bytes<P> + sizeof(SiteVector<T, spins_of<P>>); }
};

template <class Backend, int Spins, class T>
STAPLER_COLD void require_fit(const LinkArray<T>& array, const VectorStore<Backend, Spins>& field,
                              Batch batch, int sites) {
  const std::size_t reals =
      std::size_t{2} * numbers_in<Spins> * chunks_in<Spins> * sites * batch.count;
  if (batch.first < 0 || batch.count < 0 || batch.count > field.count() - batch.first)
    throw InvalidArgument(concat("the field has ", field.count(), " source(s), not ", batch.count,
                                 " from number ", batch.first, " on"));
  if (batch.count > 0) require_plain_order(array, "vectors");
  if (array.size[0].value_or(reals) != reals) {
    throw InvalidArgument(concat("the array has ", array.size[0].value_or(0), " reals, but ",
                                 batch.count, " source(s) on ", sites, " sites need ", reals));
  }
}

/// An array that kernels cannot reach passes through device memory, a source at a time.
template <bool Importing, class Backend, class P, class T>
void move_vectors(const VectorField<Backend, P>& field, const LinkArray<T>& array,
                  std::optional<Batch> chosen, GammaBasis basis) {
  using Real = std::remove_const_t<T>;
  using Reachable = VectorArray<Real, spins_of<P>>;
  using Value = typename Reachable::Value;
  const auto& lattice = field.lattice();
  const Batch batch = chosen.value_or(Batch{0, field.count()});
  const bool both = field.sites() == Sites::all;
  const int sites = lattice.geometry().local_volume() / (both ? 1 : 2);
  lattice.ranks().together([&] { require_fit(array, field, batch, sites); });

  const int odd_start = !both ? 0 : array.order == LinkOrder::natural ? -1 : sites / 2;
  const auto move = [&](Value* data, Batch sources) {
    const Reachable reachable{data, sources.first, sites, odd_start, basis};
    for (int parity = 0; parity < 2; ++parity) {
      if (!has_parity(field.sites(), parity)) continue;
      if constexpr (Importing) {
        for_each_in_batch<PointwiseShape<6, chunks_of<P>>>(
            lattice, ImportVectors<P, Real>{field.parts(), reachable}, {parity, sources});
      } else {
        for_each_team<6>(lattice, ExportVectors<P, Real>{field.parts(), reachable},
                         {parity, sources});
      }
    }
  };

  auto& stream = lattice.context().backend().stream();
  auto* theirs = reinterpret_cast<Value*>(const_cast<Real*>(array.data[0]));
  const bool direct = lattice.context().backend().locate(theirs) == Residence::device;
  const std::size_t values = std::size_t{1} * sites * chunks_of<P>;
  // Allocation is collective, and the ranks' arrays need not be alike.
  const auto staging = lattice.context().template allocate<Value>(direct ? 0 : values);
  if (direct) move(theirs, batch);
  for (int i = 0; i < batch.count && !direct; ++i, theirs += values) {
    if (Importing) stream.copy(staging.data(), theirs, values * sizeof(Value));
    move(staging.data(), {batch.first + i, 1});
    if (!Importing) stream.copy(theirs, staging.data(), values * sizeof(Value));
  }
  stream.synchronize();
}

}  // namespace detail

/// Fills a field, or some of its sources, from an array of either precision in any memory.
template <class Backend, class P, class T>
void import_vectors(VectorField<Backend, P>& field, const LinkArray<T>& array,
                    std::optional<Batch> sources = {}) {
  static_assert(detail::spins_of<P> != 4, "name the array's GammaBasis");
  detail::move_vectors<true>(field, array, sources, {});
}

/// The same for spinors. `basis` is the array's; the field's is always DeGrand-Rossi.
template <class Backend, class P, class T>
void import_vectors(SpinorField<Backend, P>& field, const LinkArray<T>& array, GammaBasis basis,
                    std::optional<Batch> sources = {}) {
  detail::move_vectors<true>(field, array, sources, basis);
}

/// The reverse. It waits for the array to be complete.
template <class Backend, class P, class T>
void export_vectors(const LinkArray<T>& array, const VectorField<Backend, P>& field,
                    std::optional<Batch> sources = {}) {
  static_assert(!std::is_const_v<T>, "cannot export to a const array");
  static_assert(detail::spins_of<P> != 4, "name the array's GammaBasis");
  detail::move_vectors<false>(field, array, sources, {});
}

/// The same for spinors, which the array gets in this basis.
template <class Backend, class P, class T>
void export_vectors(const LinkArray<T>& array, const SpinorField<Backend, P>& field,
                    GammaBasis basis, std::optional<Batch> sources = {}) {
  static_assert(!std::is_const_v<T>, "cannot export to a const array");
  detail::move_vectors<false>(field, array, sources, basis);
}

}  // namespace stapler
