#pragma once

#include "stapler/backend/cpu.hpp"
#ifdef __CUDACC__
#include "stapler/backend/cuda.cuh"
#endif

namespace stapler {

/// The back end for a program that has only one: the GPU under nvcc, and otherwise the CPU.
#ifdef __CUDACC__
using DefaultBackend = Cuda;
#else
using DefaultBackend = Cpu;
#endif

}  // namespace stapler
