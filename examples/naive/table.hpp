// The bridge from the library's fields to the naive code's tables.
#pragma once

#include "naive/naive.hpp"
#include "stapler/field/export.hpp"

namespace naive {

inline Site extents_of(const stapler::Extents& n) { return {n[0], n[1], n[2], n[3]}; }

/// Calls copy(local, whole) with the offsets of each row of a rank's sites in the two tables.
template <class Copy>
void for_each_row(const stapler::Geometry& geometry, const stapler::Coordinates& origin,
                  Copy copy) {
  const stapler::Extents& local = geometry.local_extents();
  for (int site = 0; site < geometry.local_volume(); site += local[0]) {
    const auto x = stapler::natural_coordinates(site, local) + origin;
    copy(std::size_t{72} * site, 72 * stapler::natural_index<std::size_t>(x, geometry.extents()),
         72 * local[0]);
  }
}

/// The bare links of a field. Every rank gets the whole lattice, so this is for checks only.
template <class Field>
Table table_of(const Field& field) {
  const stapler::Geometry& geometry = field.lattice().geometry();
  const stapler::Ranks& ranks = field.lattice().ranks();
  Table mine(extents_of(geometry.local_extents()));
  stapler::export_links(stapler::natural_order(mine.reals).with_phases(stapler::Phases::none),
                        field);
  if (ranks.size() == 1) return mine;

  Table whole(extents_of(geometry.extents()));
  const auto origins = ranks.gather(geometry.origin());
  for (int rank = 0; rank < ranks.size(); ++rank) {
    std::vector<double> part = mine.reals;
    ranks.communicator().broadcast(part.data(), part.size() * sizeof(double), rank);
    for_each_row(geometry, origins[rank], [&](std::size_t from, std::size_t to, int count) {
      std::copy_n(&part[from], count, &whole.reals[to]);
    });
  }
  return whole;
}

/// This rank's sites of a whole table.
inline Table local_part(const Table& whole, const stapler::Geometry& geometry) {
  Table mine(extents_of(geometry.local_extents()));
  for_each_row(geometry, geometry.origin(), [&](std::size_t to, std::size_t from, int count) {
    std::copy_n(&whole.reals[from], count, &mine.reals[to]);
  });
  return mine;
}

/// The largest relative error that each precision allows itself against the naive code.
template <class Real>
inline constexpr double tolerance = sizeof(Real) == 8 ? 1e-13 : 2e-6;

}  // namespace naive
