// The bridge from the library's fields to the naive code's tables.
#pragma once

#include "naive/naive.hpp"
#include "stapler/field/export.hpp"

namespace naive {

inline Site extents_of(const stapler::Extents& n) { return {n[0], n[1], n[2], n[3]}; }

/// The bare links of a field.
template <class Field>
Table table_of(const Field& field) {
  Table table(extents_of(field.lattice().extents()));
  stapler::export_links(stapler::natural_order(table.reals).with_phases(stapler::Phases::none),
                        field);
  return table;
}

/// The largest relative error that each precision allows itself against the naive code.
template <class Real>
inline constexpr double tolerance = sizeof(Real) == 8 ? 1e-13 : 2e-6;

}  // namespace naive
