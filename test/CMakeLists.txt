find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(stapler_test_main STATIC support/main.cpp)
target_include_directories(stapler_test_main PUBLIC .)
target_link_libraries(stapler_test_main PUBLIC Catch2::Catch2 stapler_naive)

set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
# Open MPI does not free all of its own memory, so leaks are left to the runs on one rank.
set(rank_environment ${mpi_environment} OMP_NUM_THREADS=1 LSAN_OPTIONS=detect_leaks=0)

# Tests that need other programs' files are entries of their own, so that CTest can report them as
# skipped.
function(stapler_tests name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE stapler_test_main)
  # The tests' own code is large and seldom run. This leaves the GPU's kernels as they are.
  target_compile_options(test_${name} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0> $<$<COMPILE_LANGUAGE:CXX>:-O2>)
  add_test(NAME ${name} COMMAND test_${name} "~[reference]~[ranks]")
  add_test(NAME ${name}.reference COMMAND test_${name} "[reference]")
  set_tests_properties(${name} ${name}.reference PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${mpi_environment}")
  set_tests_properties(${name}.reference PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: STAPLER_REF")
endfunction()

# A back end's tests are one translation unit, so that each kernel is compiled once.
set(for_each_backend
    blas/blas_test.cpp comm/quark_ranks_test.cpp comm/ranks_test.cpp comm/wilson_ranks_test.cpp
    dirac/staggered_test.cpp dirac/wilson_test.cpp field/spinor_test.cpp field/transfer_test.cpp
    field/vector_test.cpp gauge/force_test.cpp gauge/gauge_test.cpp hmc/rhmc_test.cpp
    io/files_test.cpp lattice/lattice_test.cpp lattice/profile_test.cpp
    measure/measure_test.cpp multigrid/coarse_test.cpp multigrid/multigrid_test.cpp
    smear/fat_links_test.cpp smear/quark_force_test.cpp smear/unitarize_test.cpp
    solve/solver_test.cpp solve/wilson_solver_test.cpp)
list(TRANSFORM for_each_backend REPLACE "(.+)" "#include \"\\1\"\n")
list(JOIN for_each_backend "" includes)
string(PREPEND includes "#include \"support/library_first.hpp\"\n")

# The tests of halos run alone, where the partition masks make them, and on several ranks.
set(STAPLER_TEST_RANKS 2 4 CACHE STRING "The numbers of ranks that the tests of halos run on")
function(stapler_backend_tests name extension)
  file(CONFIGURE OUTPUT all_tests.${extension} CONTENT "${includes}")
  stapler_tests(${name} ${CMAKE_CURRENT_BINARY_DIR}/all_tests.${extension} ${ARGN})
  add_test(NAME ${name}.ranks.1 COMMAND test_${name} "[ranks]")
  foreach(ranks ${STAPLER_TEST_RANKS})
    if(STAPLER_HAS_MPI)
      add_test(NAME ${name}.ranks.${ranks}
               COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${name}> "[ranks]")
    else()
      add_test(NAME ${name}.ranks.${ranks} COMMAND ${CMAKE_COMMAND} -E echo "skipped: there is no MPI")
    endif()
    set_tests_properties(${name}.ranks.${ranks} PROPERTIES ENVIRONMENT "${rank_environment}")
    list(APPEND runs ${name}.ranks.${ranks})
  endforeach()
  set_tests_properties(${name}.ranks.1 ${runs} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no" TIMEOUT 900)
endfunction()

stapler_backend_tests(cpu cpp math/math_test.cpp)
option(STAPLER_SANITIZE "Run the CPU's tests under AddressSanitizer and UBSan" OFF)
if(STAPLER_SANITIZE)
  # The checks of pointers that are left out keep every small matrix in memory, and make the suite five
  # times slower. AddressSanitizer still stops a null or stray access.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all
                 -fno-sanitize=null,alignment,pointer-overflow,object-size,vptr)
  target_compile_options(test_cpu PRIVATE ${sanitizers} -fno-sanitize-address-use-after-scope)
  target_link_options(test_cpu PRIVATE ${sanitizers})
endif()
if(STAPLER_HAS_MPI)
  # With this method and a heap that keeps its contents, Open MPI's read of a short file often hands
  # back what the failed write had in its buffers.
  add_test(NAME cpu.full_disk COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 4
           $<TARGET_FILE:test_cpu> "a bad file*,files are the same*")
  set(stale_buffers OMPI_MCA_fcoll=dynamic MALLOC_TRIM_THRESHOLD_=2000000000 MALLOC_MMAP_THRESHOLD_=33554432)
  set_tests_properties(cpu.full_disk PROPERTIES ENVIRONMENT "${rank_environment};${stale_buffers}")
endif()
if(STAPLER_HAS_CUDA)
  stapler_backend_tests(cuda cu backend/cuda_test.cu)
  set_target_properties(test_cuda PROPERTIES CUDA_STANDARD 17) # the oldest that the library takes
else()
  add_test(NAME cuda COMMAND ${CMAKE_COMMAND} -E echo "skipped: built without nvcc")
  set_tests_properties(cuda PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endif()

stapler_tests(drivers examples/drivers_test.cpp)
target_link_libraries(test_drivers PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(test_drivers PRIVATE "STAPLER_MPIRUN=\"${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}\"")
add_dependencies(test_drivers bench fat_links flow gauge_convert gauge_info generate multigrid_benchmark pion rhmc)

foreach(example tutorial custom_kernel custom_codec)
  add_test(NAME ${example} COMMAND ${example})
endforeach()

# The manual's snippets compile, and its pages quote them as they are.
add_library(docs_snippets OBJECT docs/snippets.cpp)
target_link_libraries(docs_snippets PRIVATE stapler::stapler)
target_compile_options(docs_snippets PRIVATE -O0)
add_test(NAME docs COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/docs/check.cmake)
