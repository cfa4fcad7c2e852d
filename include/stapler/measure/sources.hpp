// Sources for quark propagators. They do not depend on the rank grid.
#pragma once

#include "stapler/blas/pointwise.hpp"
#include "stapler/math/random.hpp"

namespace stapler {

enum class Noise : std::uint8_t {
  gaussian,  ///< complex, with mean |z|² = 1
  z2         ///< +1 or -1
};

namespace detail {

/// Source 3k + c has 1 in colour c at the sites of the k-th place, where -1 matches any coordinate.
struct UnitSources {
  Vectors<double> out;
  const Coordinates* places;

  STAPLER_HD void operator()(Spot at, Site x) const {
    const Coordinates& place = places[at.source / 3];
    STAPLER_UNROLL
    for (int mu = 0; mu < 4; ++mu) {
      if (place[mu] >= 0 && place[mu] != x[mu]) return;
    }
    out.store(at, colour_vector(
                      [&](int c) { return Complex<double>{c == at.source % 3 ? 1.0 : 0.0, 0}; }));
  }
};

template <class Backend>
STAPLER_OUTLINE VectorField<Backend> unit_sources(const Lattice<Backend>& lattice,
                                                  const std::vector<Coordinates>& places,
                                                  Sites sites) {
  VectorField<Backend> field(lattice, 3 * static_cast<int>(places.size()), sites);
  Mirror<Backend, Coordinates> list(lattice.context(), places.size());
  list.host = places;
  list.upload();
  for_each_spot(field, all_of(field), UnitSources{vectors(field), list.device()});
  return field;
}

STAPLER_COLD inline void require_on_lattice(const Coordinates& x, const Extents& extents) {
  for (int mu = 0; mu < 4; ++mu) {
    if (x[mu] >= 0 && x[mu] < extents[mu]) continue;
    throw InvalidArgument(concat("the source has ", "xyzt"[mu], " = ", x[mu],
                                 ", which is outside the ", to_string(extents), " lattice"));
  }
}

struct RandomSources {
  /// Links take the places below 2^42.
  static constexpr std::uint64_t first_place = std::uint64_t{1} << 62;
  Vectors<double> out;
  Noise noise;
  Seed seed;
  std::uint32_t first;

  STAPLER_HD void operator()(Spot at, Site x) const {
    RandomStream random(seed, first_place + site_number(x), first + at.source);
    ColourVector<double> v;
    for (Complex<double>& z : v)
      z = noise == Noise::gaussian ? random.gaussian()
                                   : Complex<double>{random.uniform4()[0] < 0.5 ? -1.0 : 1.0, 0};
    out.store(at, v);
  }
};

}  // namespace detail

/// Three sources for each point, one in each colour.
template <class Backend>
VectorField<Backend> point_sources_at(const Lattice<Backend>& lattice,
                                      const std::vector<Coordinates>& points) {
  for (const Coordinates& x : points) detail::require_on_lattice(x, lattice.extents());
  return detail::unit_sources(lattice, points, Sites::all);
}

template <class Backend>
VectorField<Backend> point_sources(const Lattice<Backend>& lattice, const Coordinates& point) {
  return point_sources_at(lattice, {point});
}

/// Three sources, each 1 in its colour on the chosen sites of a time slice. The gauge is not fixed.
template <class Backend>
VectorField<Backend> wall_sources(const Lattice<Backend>& lattice, int t,
                                  Sites sites = Sites::all) {
  detail::require_on_lattice({0, 0, 0, t}, lattice.extents());
  return detail::unit_sources(lattice, {{-1, -1, -1, t}}, sites);
}

/// Independent noise in each source, site and colour. They are those of the seed's sequence from
/// number `first` on.
template <class Backend>
VectorField<Backend> random_sources(const Lattice<Backend>& lattice, int count, Noise noise,
                                    Seed seed, Sites sites = Sites::all, std::uint32_t first = 0) {
  VectorField<Backend> field(lattice, count, sites);
  detail::for_each_spot(field, detail::all_of(field),
                        detail::RandomSources{detail::vectors(field), noise, seed, first});
  return field;
}

}  // namespace stapler
