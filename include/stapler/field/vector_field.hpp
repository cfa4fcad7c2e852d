#pragma once

#include "stapler/field/vector_format.hpp"
#include "stapler/lattice/batch.hpp"

namespace stapler {

/// The most sources in one field.
inline constexpr int max_sources = 4096;

/// What kernels hold in place of a vector field. A field on one parity reads as zero on the other,
/// and drops what is stored there. Ghosts beyond the kernel's reach read as NaN.
template <class P, bool Writable>
struct VectorView {
  using Real = detail::RealOf<P>;
  Array<detail::ParityVectors<P>, 2> parts;
  Reach reach{};

  STAPLER_HD int count() const { return parts[0].records.slots; }

  STAPLER_HD ColourVector<Real> operator()(Site x, int source = 0) const {
    if (!x.within(reach)) return Real{NAN} * ColourVector<Real>{};
    return part(x) ? part(x)(detail::half_index(x), source) : ColourVector<Real>{};
  }

  template <class T>
  STAPLER_HD void store(Site x, int source, const ColourVector<T>& value) const {
    static_assert(Writable, "this is the view of a const field");
    if (part(x)) part(x).store(detail::half_index(x), source, value);
  }

  template <class T>
  STAPLER_HD void store(Site x, const ColourVector<T>& value) const {
    store(x, 0, value);
  }

 private:
  STAPLER_HD const detail::ParityVectors<P>& part(Site x) const {
    return parts[detail::local_parity(x)];
  }
};

template <class P, bool Writable>
VectorView<P, false> reading(const VectorView<P, Writable>& view, Reach reach) {
  return {view.parts, reach};
}

namespace detail {

template <class Backend>
STAPLER_COLD void require_checkerboard(const Lattice<Backend>& lattice) {
  if (!all_even(lattice.extents())) {
    throw InvalidArgument("vector fields and Dirac operators need even extents, not " +
                          to_string(lattice.extents()));
  }
  if (all_even(lattice.geometry().local_extents())) return;
  throw InvalidArgument(concat("vector fields and Dirac operators need even local extents, not ",
                               to_string(lattice.geometry().local_extents()), "; ",
                               grid_advice(lattice.extents(), lattice.ranks().size(), {0, 2, 2})));
}

/// What a vector field is in any precision.
template <class Backend>
class VectorStore {
 public:
  const Lattice<Backend>& lattice() const { return lattice_; }
  /// The number of sources.
  int count() const { return count_; }
  Sites sites() const { return sites_; }
  /// On this rank, with the ghosts.
  std::size_t bytes() const { return (sites_ == Sites::all ? 8 : 4) * words_; }

  void set_zero() {
    if (count_ > 0) lattice_.context().backend().stream().fill(data(), 0, bytes());
  }

 protected:
  STAPLER_OUTLINE VectorStore(const Lattice<Backend>& lattice, int count, Sites sites, int size)
      : lattice_(lattice), count_(count), sites_(sites) {
    require_checkerboard(lattice);
    if (count < 0 || count > max_sources)
      throw InvalidArgument(concat("a field has 0 to ", max_sources, " sources, not ", count));
    words_ = checkerboard_words(lattice.geometry(), count, size);
    data_ = lattice.context().template allocate<std::uint32_t>(bytes() / 4);
    set_zero();
  }

  /// Null for a parity that the field lacks.
  STAPLER_OUTLINE std::uint32_t* data(int parity) const {
    return has_parity(sites_, parity) ? data() + (sites_ == Sites::all ? parity * words_ : 0)
                                      : nullptr;
  }

 private:
  STAPLER_OUTLINE std::uint32_t* data() const {
    if (!data_.data()) throw InvalidArgument("this field has been moved from");
    return data_.data();
  }

  Lattice<Backend> lattice_;
  int count_;
  Sites sites_;
  std::size_t words_;  // of one parity
  Buffer<Backend, std::uint32_t> data_;
};

}  // namespace detail

/// A colour vector for each of `count` sources, on each site of one parity or both. P is double,
/// float or Half. A field is a move-only owner, and a new one is zero.
template <class Backend, class P = double>
class VectorField : public detail::VectorStore<Backend> {
 public:
  using Real = detail::RealOf<P>;

  explicit VectorField(const Lattice<Backend>& lattice, int count = 1, Sites sites = Sites::all)
      : detail::VectorStore<Backend>(lattice, count, sites, detail::VectorFormat<P>::size) {}

  /// For kernels that stay at their own site. Stencils get theirs from reads().
  VectorView<P, true> view() { return {parts()}; }
  VectorView<P, false> view() const { return {parts()}; }

  /// The library's own view of a parity. It has no checks.
  detail::ParityVectors<P> part(int parity) const { return {{this->data(parity), this->count()}}; }
  Array<detail::ParityVectors<P>, 2> parts() const { return {{part(0), part(1)}}; }
};

/// A zero field with the lattice, sources and sites of another.
template <class P, class Backend>
VectorField<Backend, P> shaped_like(const detail::VectorStore<Backend>& field) {
  return VectorField<Backend, P>(field.lattice(), field.count(), field.sites());
}

}  // namespace stapler
