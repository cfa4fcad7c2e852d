#pragma once

#include "stapler/lattice/site.hpp"

namespace stapler::detail {

/// x.hop(mu, steps).index() from one of the rank's own sites, for a number of steps that is known
/// at launch. All but a comparison and two sums is worked out on the host.
class Jump {
 public:
  STAPLER_OUTLINE Jump(const Geometry& geometry, int steps)
      : rows_(geometry.ghosts_apart() ? geometry.rows() : 0) {
    for (int mu = 0; mu < 4; ++mu) {
      const int period = geometry.period(mu);
      const int reduced = period > 0 ? steps % period : steps;
      const int wrapped = reduced + (steps < 0 ? period : -period);
      lines_[mu] = {reduced, geometry.local_extents()[mu], reduced * geometry.stride(mu),
                    wrapped * geometry.stride(mu)};
    }
    if (rows_ > 0) lines_[0].beyond = (steps + (steps < 0 ? geometry.stored_extent(0) : 0)) * rows_;
  }

  STAPLER_HD int operator()(Site x, int mu) const {
    const Line line = lines_[mu];
    const int here = x.within_rows().index();
    const int start = mu == 0 && rows_ > 0 ? x.row() + x.local()[0] * rows_ : here;
    const bool leaves =
        static_cast<unsigned>(x.local(mu) + line.steps) >= static_cast<unsigned>(line.extent);
    return leaves ? start + line.beyond : here + line.inside;
  }

 private:
  /// The offsets to a site inside the rank's own, and to one beyond them.
  struct alignas(16) Line {
    int steps, extent, inside, beyond;
  };

  Array<Line, 4> lines_;
  /// Those of the ghosts that lie apart, or 0.
  int rows_;
};

/// By 1 and -1 steps.
inline Array<Jump, 2> unit_jumps(const Geometry& geometry) {
  return {{Jump(geometry, 1), Jump(geometry, -1)}};
}

}  // namespace stapler::detail
