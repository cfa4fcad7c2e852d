// The whole library but multigrid.hpp. Under nvcc it includes the CUDA back end as well as the
// CPU's.
#pragma once

#include "stapler/blas/spin.hpp"
#include "stapler/dirac/staggered_solver.hpp"
#include "stapler/dirac/wilson_solver.hpp"
#include "stapler/field/vector_array.hpp"
#include "stapler/gauge/flow.hpp"
#include "stapler/gauge/heatbath.hpp"
#include "stapler/gauge/polyakov.hpp"
#include "stapler/gauge/read.hpp"
#include "stapler/gauge/write.hpp"
#include "stapler/hmc/checkpoint.hpp"
#include "stapler/lattice/profile.hpp"
#include "stapler/measure/correlators.hpp"
#include "stapler/measure/sources.hpp"
#include "stapler/multigrid/coarse.hpp"
#include "stapler/smear.hpp"
#include "stapler/solve/gcr.hpp"
