find_package(Catch2 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(stapler_test_main STATIC support/main.cpp)
target_include_directories(stapler_test_main PUBLIC .)
target_link_libraries(stapler_test_main PUBLIC Catch2::Catch2 stapler_naive)

# Tests that need other programs' files are entries of their own, so that CTest can report them as
# skipped.
function(stapler_tests name)
  add_executable(test_${name} ${ARGN})
  target_link_libraries(test_${name} PRIVATE stapler_test_main)
  add_test(NAME ${name} COMMAND test_${name} "~[reference]")
  add_test(NAME ${name}.reference COMMAND test_${name} "[reference]")
  set_tests_properties(${name} ${name}.reference PROPERTIES SKIP_RETURN_CODE 77)
  set_tests_properties(${name}.reference PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: STAPLER_REF")
endfunction()

set(for_each_backend
    field/transfer_test.cpp gauge/gauge_test.cpp io/files_test.cpp lattice/lattice_test.cpp
    smear/fat_links_test.cpp smear/unitarize_test.cpp)

stapler_tests(cpu math/math_test.cpp ${for_each_backend})

if(STAPLER_HAS_CUDA)
  # The same files again, in one translation unit so that each kernel is compiled once.
  list(TRANSFORM for_each_backend REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" lines)
  file(CONFIGURE OUTPUT all_tests.cu CONTENT "${lines}")
  stapler_tests(cuda ${CMAKE_CURRENT_BINARY_DIR}/all_tests.cu backend/cuda_test.cu)
else()
  add_test(NAME cuda COMMAND ${CMAKE_COMMAND} -E echo "skipped: built without nvcc")
  set_tests_properties(cuda PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endif()

# The tests of halos, alone (where the partition masks make them) and on 2 and 4 ranks.
set(mpi_environment OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
                    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
function(stapler_rank_tests name source)
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE stapler_test_main)
  add_test(NAME ${name}.1 COMMAND test_${name})
  foreach(ranks 2 4)
    if(STAPLER_HAS_MPI)
      add_test(NAME ${name}.${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${name}>)
    else()
      add_test(NAME ${name}.${ranks} COMMAND ${CMAKE_COMMAND} -E echo "skipped: there is no MPI")
    endif()
    set_tests_properties(${name}.${ranks} PROPERTIES ENVIRONMENT "${mpi_environment};OMP_NUM_THREADS=1")
  endforeach()
  set_tests_properties(${name}.1 ${name}.2 ${name}.4 PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: there is no" TIMEOUT 600)
endfunction()

stapler_rank_tests(ranks_cpu comm/ranks_test.cpp)
if(STAPLER_HAS_CUDA)
  file(CONFIGURE OUTPUT ranks_test.cu CONTENT "#include \"comm/ranks_test.cpp\"\n")
  stapler_rank_tests(ranks_cuda ${CMAKE_CURRENT_BINARY_DIR}/ranks_test.cu)
endif()

stapler_tests(drivers examples/drivers_test.cpp)
target_link_libraries(test_drivers PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(test_drivers PRIVATE "STAPLER_MPIRUN=\"${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}\"")
set_tests_properties(drivers PROPERTIES ENVIRONMENT "${mpi_environment}")
add_dependencies(test_drivers bench fat_links gauge_convert gauge_info generate)

add_test(NAME custom_kernel COMMAND custom_kernel)
add_test(NAME custom_codec COMMAND custom_codec)
