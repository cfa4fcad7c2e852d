// The bridge from the library's fields to the naive code's tables.
#pragma once

#include "naive/coarse.hpp"
#include "naive/wilson.hpp"
#include "stapler/blas/blas.hpp"
#include "stapler/field/export.hpp"
#include "stapler/field/vector_array.hpp"
#include "stapler/multigrid/coarse.hpp"

namespace naive {

inline Site extents_of(const stapler::Extents& n) { return {n[0], n[1], n[2], n[3]}; }

/// A zero table of the same kind on other extents.
template <class AnyTable>
AnyTable resized(const AnyTable& /*like*/, const stapler::Extents& extents) {
  return AnyTable(extents_of(extents));
}
inline Numbers resized(const Numbers& like, const stapler::Extents& extents) {
  return {extents_of(extents), like.each};
}

/// Calls copy(local, whole, count) with the offsets of each row of a rank's sites in two tables.
template <class Copy>
void for_each_row(const stapler::Geometry& geometry, const stapler::Coordinates& origin,
                  std::size_t site_reals, Copy copy) {
  const stapler::Extents& local = geometry.local_extents();
  for (int site = 0; site < geometry.local_volume(); site += local[0]) {
    const auto x = stapler::natural_coordinates(site, local) + origin;
    copy(site_reals * site, site_reals * stapler::natural_index<std::size_t>(x, geometry.extents()),
         site_reals * local[0]);
  }
}

/// Every rank gets the whole lattice, so this is for checks only.
template <class AnyTable>
AnyTable gathered(AnyTable mine, const stapler::Geometry& geometry, const stapler::Ranks& ranks) {
  if (ranks.size() == 1) return mine;
  AnyTable whole = resized(mine, geometry.extents());
  const auto origins = ranks.gather(geometry.origin());
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::vector<double> part = mine.reals;
    ranks.communicator().broadcast(part.data(), part.size() * sizeof(double), rank);
    for_each_row(geometry, origins[rank], part.size() / mine.volume(),
                 [&](std::size_t from, std::size_t to, std::size_t count) {
                   std::copy_n(&part[from], count, &whole.reals[to]);
                 });
  }
  return whole;
}

/// The bare links of a field.
template <class Field>
Table table_of(const Field& field) {
  const stapler::Geometry& geometry = field.lattice().geometry();
  Table mine(extents_of(geometry.local_extents()));
  stapler::export_links(stapler::natural_order(mine.reals).with_phases(stapler::Phases::none),
                        field);
  return gathered(std::move(mine), geometry, field.lattice().ranks());
}

/// One source of a field, with zeros on a parity that it lacks.
template <class Field>
SiteTable<3 * Field::spins> vectors_of(const Field& field, int source = 0) {
  const stapler::Geometry& geometry = field.lattice().geometry();
  SiteTable<3 * Field::spins> mine(extents_of(geometry.local_extents()));
  const auto array = stapler::natural_order(mine.reals);
  const auto whole = stapler::convert<double>(field, stapler::Sites::all);
  if constexpr (Field::spins == 4) {
    stapler::export_vectors(array, whole, stapler::GammaBasis::degrand_rossi,
                            stapler::Batch{source, 1});
  } else {
    stapler::export_vectors(array, whole, stapler::Batch{source, 1});
  }
  return gathered(std::move(mine), geometry, field.lattice().ranks());
}

/// This rank's sites of a whole table.
template <class AnyTable>
AnyTable local_part(const AnyTable& whole, const stapler::Geometry& geometry) {
  AnyTable mine = resized(whole, geometry.local_extents());
  for_each_row(geometry, geometry.origin(), whole.reals.size() / whole.volume(),
               [&](std::size_t to, std::size_t from, std::size_t count) {
                 std::copy_n(&whole.reals[from], count, &mine.reals[to]);
               });
  return mine;
}

/// One source of a coarse field, with zeros on a parity that it lacks.
template <class Field>
Numbers numbers_of(const Field& field, int source = 0) {
  const stapler::Geometry& geometry = field.lattice().geometry();
  Numbers mine(extents_of(geometry.local_extents()), 4 * stapler::detail::chunks_in<Field::spins>);
  stapler::export_vectors(stapler::natural_order(mine.reals),
                          stapler::convert<double>(field, stapler::Sites::all),
                          stapler::Batch{source, 1});
  return gathered(std::move(mine), geometry, field.lattice().ranks());
}

/// The library's CoarseOperator with the same matrices.
template <class Operator, class Lattice>
Operator operator_of(const Lattice& lattice, const Coarse& dense, stapler::Symmetry symmetry) {
  const Numbers x = local_part(dense.x, lattice.geometry());
  const Numbers y = local_part(
      symmetry == stapler::Symmetry::gamma5 ? dense.forward_hops() : dense.y, lattice.geometry());
  return {lattice, stapler::natural_order(x.reals), stapler::natural_order(y.reals), symmetry};
}

/// The largest relative error that each precision allows itself against the naive code.
template <class Real>
inline constexpr double tolerance = std::is_same_v<Real, stapler::Half>          ? 1e-4
                                    : sizeof(stapler::detail::RealOf<Real>) == 8 ? 1e-13
                                                                                 : 2e-6;

}  // namespace naive
