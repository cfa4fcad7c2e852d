#pragma once

#include "stapler/lattice/context.hpp"
#include "stapler/lattice/geometry.hpp"

namespace stapler {

/// A geometry on a device: what a field lives on. It is a small value, and any number can coexist.
template <class Backend>
class Lattice {
 public:
  Lattice(const Context<Backend>& context, const Extents& extents)
      : context_(context), geometry_(extents) {}

  const Context<Backend>& context() const { return context_; }
  const Geometry& geometry() const { return geometry_; }
  const Extents& extents() const { return geometry_.extents(); }
  std::int64_t volume() const { return geometry_.volume(); }

 private:
  Context<Backend> context_;
  Geometry geometry_;
};

/// Throws unless fields of the two lattices can meet in one kernel.
template <class Backend>
void require_same_lattice(const Lattice<Backend>& a, const Lattice<Backend>& b) {
  if (a.extents() != b.extents()) {
    throw InvalidArgument(detail::concat("the fields belong to different lattices, ",
                                         to_string(a.extents()), " and ", to_string(b.extents())));
  }
  if (a.context() != b.context()) throw InvalidArgument("the fields belong to different contexts");
}

}  // namespace stapler
