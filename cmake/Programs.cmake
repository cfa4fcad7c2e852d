# How stapler's own programs are compiled. Users of the library need none of this.
option(STAPLER_CUDA "Compile for the GPU if nvcc is found" ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "stapler's programs need GCC 16, not ${CMAKE_CXX_COMPILER_VERSION}. "
                      "Set CXX, or take the library alone with -DSTAPLER_BUILD_PROGRAMS=OFF.")
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CUDA_STANDARD 20) # the newest that nvcc 13.0 has
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# An nvcc that refuses its host compiler is an error, and no reason to build for the CPU alone.
find_program(nvcc nvcc HINTS ENV CUDA_PATH PATH_SUFFIXES bin NO_CACHE)
set(STAPLER_HAS_CUDA OFF)
if(STAPLER_CUDA AND (nvcc OR CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX}))
  set(STAPLER_HAS_CUDA ON)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # This machine's GPU, or an H100 if it has none.
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE capability ERROR_QUIET)
    set(architecture 90)
    if(capability MATCHES "^([0-9]+)\\.([0-9])")
      set(architecture ${CMAKE_MATCH_1}${CMAKE_MATCH_2})
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${architecture} CACHE STRING "CUDA architectures")
  endif()
  enable_language(CUDA)
  message(STATUS "stapler: building for the CPU and for CUDA ${CMAKE_CUDA_ARCHITECTURES}")
else()
  message(STATUS "stapler: building for the CPU alone")
endif()

if(NOT STAPLER_HAS_MPI)
  message(STATUS "stapler: without MPI, so programs run on one rank")
endif()

set(warnings -Wall -Wextra -Wshadow)
list(JOIN warnings "," host_warnings)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_warnings}>")

# A program of one source file, which nvcc compiles with both back ends if it is there.
function(stapler_program name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE stapler::stapler ${ARGN})
  if(STAPLER_HAS_CUDA)
    set_source_files_properties(${name}.cpp PROPERTIES LANGUAGE CUDA)
  endif()
endfunction()

# A program with the shared command line, which is installed as stapler-<name>.
function(stapler_driver name)
  stapler_program(${name} stapler_driver)
  install(PROGRAMS $<TARGET_FILE:${name}> TYPE BIN RENAME stapler-${name})
endfunction()
