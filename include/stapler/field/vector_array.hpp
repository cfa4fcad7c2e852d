// Between vector fields and an application's arrays. An array holds one source after another, each
// as [site][colour][re, im] over the field's sites.
#pragma once

#include "stapler/field/link_array.hpp"
#include "stapler/field/vector_field.hpp"

namespace stapler {
namespace detail {

template <class P, class T>
struct MoveVectors {
  Array<ParityVectors<P>, 2> field;
  ColourVector<T>* array;
  /// Where the odd sites begin, or -1 if the parities are mixed.
  int odd_start;
  bool importing;

  STAPLER_HD void operator()(Site x, Spot at, int /*count*/) const {
    const int n = natural_index<int>(x.local(), x.geometry().local_extents());
    ColourVector<T>& entry = array[odd_start < 0 ? n : at.parity * odd_start + n / 2];
    if (importing) return field[at.parity].store(at.site, at.source, entry);
    entry = precision_cast<T>(field[at.parity](at.site, at.source));
  }
};

template <class Backend, class P, class T>
void move_vectors(const VectorField<Backend, P>& field, const LinkArray<T>& array,
                  std::optional<Batch> chosen, bool importing) {
  using Real = std::remove_const_t<T>;
  const auto& lattice = field.lattice();
  const Batch batch = chosen.value_or(Batch{0, field.count()});
  const bool both = field.sites() == Sites::all;
  const int sites = lattice.geometry().local_volume() / (both ? 1 : 2);
  const std::size_t reals = std::size_t{6} * sites;
  lattice.ranks().together([&] {
    if (batch.first < 0 || batch.count < 0 || batch.count > field.count() - batch.first)
      throw InvalidArgument(concat("the field has ", field.count(), " source(s), not ", batch.count,
                                   " from number ", batch.first, " on"));
    if (array.order == LinkOrder::qdp || array.phases || array.border != 0)
      throw InvalidArgument("an array of vectors is a plain milc_order() or natural_order()");
    if (array.size[0].value_or(reals * batch.count) != reals * batch.count) {
      throw InvalidArgument(concat("the array has ", array.size[0].value_or(0), " reals, but ",
                                   batch.count, " source(s) on ", sites, " sites need ",
                                   reals * batch.count));
    }
    if (!array.data[0] && batch.count > 0) throw InvalidArgument("the array is a null pointer");
  });

  auto& stream = lattice.context().backend().stream();
  const auto staging = lattice.context().template allocate<ColourVector<Real>>(sites);
  const int odd_start = !both ? 0 : array.order == LinkOrder::natural ? -1 : sites / 2;
  const MoveVectors<P, Real> move{field.parts(), staging.data(), odd_start, importing};
  for (int i = 0; i < batch.count; ++i) {
    auto* theirs = const_cast<Real*>(array.data[0]) + i * reals;
    if (importing) stream.copy(staging.data(), theirs, reals * sizeof(Real));
    for (int parity = 0; parity < 2; ++parity) {
      if (has_parity(field.sites(), parity))
        for_each_in_batch(lattice, move, {parity, {batch.first + i, 1}});
    }
    if (!importing) stream.copy(theirs, staging.data(), reals * sizeof(Real));
  }
  stream.synchronize();
}

}  // namespace detail

/// Fills a field, or some of its sources, from an array of either precision in any memory.
template <class Backend, class P, class T>
void import_vectors(VectorField<Backend, P>& field, const LinkArray<T>& array,
                    std::optional<Batch> sources = {}) {
  detail::move_vectors(field, array, sources, true);
}

/// The reverse. It waits for the array to be complete.
template <class Backend, class P, class T>
void export_vectors(const LinkArray<T>& array, const VectorField<Backend, P>& field,
                    std::optional<Batch> sources = {}) {
  static_assert(!std::is_const_v<T>, "cannot export to a const array");
  detail::move_vectors(field, array, sources, false);
}

}  // namespace stapler
