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

inline constexpr std::array<Baseline, 57> baselines{{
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
    {"hisq_dslash.double", 32, 0.354, 0.33},
    {"hisq_dslash.single", 32, 0.174, 0.165},
    {"hisq_dslash.half", 32, 0.101, 0.086},
    {"hisq_dslash.single.rhs3", 32, 0.241, 0.195},
    {"hisq_dslash.half.rhs3", 32, 0.225, 0.12},
    {"hisq_dslash.single.rhs12", 32, 0.655, 0.36},
    {"hisq_dslash.half.rhs12", 32, 0.756, 0.32},
    {"cg_iteration", 8, 0.059, 0.015},
    {"cg_iteration", 16, 0.065, 0.026},
    {"cg", 32, 703, 470},
    {"cg.rhs3", 32, 1533, 770},
    {"cg.rhs12", 32, 4922, 2400},
    {"cg.light", 32, 3809, 2500},
    {"multishift", 32, 1544, 950},
    {"wilson_dslash.double", 32, 0.221, 0.215},
    {"wilson_dslash.single", 32, 0.103, 0.102},
    {"wilson_dslash.half", 32, 0.069, 0.056},
    {"wilson_dslash.single.rhs12", 32, 0.813, 0.54},
    {"wilson_dslash.half.rhs12", 32, 0.659, 0.33},
    {"clover_bicgstab", 32, 217, 145},
    {"coarse_dslash.single.nc24", 8, 0.106, 0.102},
    {"coarse_dslash.single.nc32", 8, 0.195, 0.18},
    {"coarse_dslash.half.nc24", 8, 0.062, 0.053},
    {"coarse_clover.single.nc24", 8, 0.0136, 0.008},
    {"coarse_clover.single.nc32", 8, 0.0274, 0.014},
    {"coarse_mat.single.nc24", 4, 0.0137, 0.008},
    {"coarse_mat.single.nc24", 8, 0.242, 0.125},
    {"coarse_mat.single.nc32", 8, 0.448, 0.225},
    {"coarse_mat.half.nc24", 8, 0.136, 0.068},
    {"coarse_mat.half.nc32", 8, 0.256, 0.125},
    {"coarse_mat.half.nc24.rhs16", 8, 0.425, 0.16},
    {"coarse_mat.half.nc32.rhs16", 8, 0.709, 0.26},
    {"multigrid_setup", 32, 4250, 1700},
    {"multigrid_solve", 32, 122, 60},
    {"multigrid_solve.rhs12", 32, 1464, 480},
    {"hisq_force.double", 16, 31.7, 3.0},
    {"hisq_force.double", 24, 163, 15},
    {"hisq_force.single", 16, 15.2, 1.5},
    {"outer_product.double.terms16", 24, 4.98, 0.45},
    {"gauge_force.double", 32, 16.7, 6.5},
    {"wilson_flow.double", 32, 4.50, 2.5},
}};

}  // namespace bench
