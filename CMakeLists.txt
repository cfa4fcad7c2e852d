cmake_minimum_required(VERSION 3.22)
project(stapler VERSION 0.1.0 DESCRIPTION "Lattice QCD on NVIDIA GPUs" LANGUAGES CXX)

find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)

add_library(stapler INTERFACE)
add_library(stapler::stapler ALIAS stapler)
target_include_directories(stapler INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(stapler INTERFACE cxx_std_17)
target_link_libraries(stapler INTERFACE OpenMP::OpenMP_CXX ZLIB::ZLIB)
# CMake's OpenMP target does not reach the host half of a CUDA file.
target_compile_options(stapler INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${OpenMP_CXX_FLAGS}>)

if(PROJECT_IS_TOP_LEVEL)
  option(STAPLER_BUILD_TESTS "Build the tests, which need Catch2" ON)
  include(cmake/Programs.cmake)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
  if(STAPLER_BUILD_TESTS)
    enable_testing()
    add_subdirectory(test)
  endif()
endif()
