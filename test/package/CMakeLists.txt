# A user's project, which check.sh builds outside the checkout. It takes stapler from the git
# repository at STAPLER_URL if that is set, and otherwise from an installed package.
cmake_minimum_required(VERSION 4.4)
project(user LANGUAGES CXX)

if(STAPLER_URL)
  include(FetchContent)
  FetchContent_Declare(stapler GIT_REPOSITORY ${STAPLER_URL} GIT_TAG ${STAPLER_TAG})
  FetchContent_MakeAvailable(stapler)
else()
  find_package(stapler 0.1 REQUIRED)
endif()

add_executable(first_program first_program.cpp)
target_link_libraries(first_program PRIVATE stapler::stapler)

if(WITH_CUDA)
  enable_language(CUDA)
  add_library(from_cpp OBJECT from_cpp.cpp)
  add_library(from_cu OBJECT from_cu.cu)
  target_link_libraries(from_cpp PUBLIC stapler::stapler)
  target_link_libraries(from_cu PUBLIC stapler::stapler)
  add_executable(cpp_first $<TARGET_OBJECTS:from_cpp> $<TARGET_OBJECTS:from_cu>)
  add_executable(cu_first $<TARGET_OBJECTS:from_cu> $<TARGET_OBJECTS:from_cpp>)
  target_link_libraries(cpp_first PRIVATE stapler::stapler)
  target_link_libraries(cu_first PRIVATE stapler::stapler)
endif()
