// The default benchmark rows, with QUDA's time and stapler's target on one H100 80GB HBM3.
// QUDA is commit 9521952, autotuned, with its fastest link compression for each row.
#pragma once

#include <array>

namespace bench {

struct Baseline {
  const char* name;
  int extent;  // in all four directions
  double quda_ms, target_ms;
};

inline constexpr std::array<Baseline, 16> baselines{{
    {"fat.double", 8, 0.255, 0.028},
    {"fat.double", 16, 1.245, 0.28},
    {"fat.double", 32, 16.65, 4.1},
    {"fat.single", 8, 0.232, 0.020},
    {"fat.single", 16, 0.640, 0.14},
    {"fat.single", 32, 8.25, 2.0},
    {"long.double", 32, 0.360, 0.36},
    {"long.single", 32, 0.182, 0.18},
    {"unitarize.double", 32, 0.501, 0.46},
    {"unitarize.single", 32, 0.436, 0.30},
    {"hisq.double", 32, 33.6, 8.4},
    {"hisq.single", 32, 17.0, 4.2},
    {"fat_host.double", 32, 54.8, 27},
    {"plaquette.double", 32, 0.304, 0.22},
    {"heatbath.double", 16, 0.610, 0.40},
    {"heatbath.double", 32, 15.0, 9.0},
}};

}  // namespace bench
