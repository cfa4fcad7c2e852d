// Eigen, for small dense problems on the host. Unless it is told so, nvcc warns about its code.
#pragma once

#ifndef EIGEN_NO_CUDA
#define EIGEN_NO_CUDA
#endif
#include <Eigen/Cholesky>
#include <Eigen/LU>
