cmake_minimum_required(VERSION 3.25)
project(fatkernel VERSION 0.1.0 LANGUAGES CXX)

option(FATKERNEL_BUILD_PROGRAMS "Build more than the header-only library" ${PROJECT_IS_TOP_LEVEL})
option(FATKERNEL_BUILD_TESTS "Build the tests with the programs" ${PROJECT_IS_TOP_LEVEL})
option(FATKERNEL_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/cuda.cmake)
add_subdirectory(kernels)
if(NOT FATKERNEL_BUILD_PROGRAMS)
  return()
endif()

find_package(benchmark 1.7 REQUIRED)
find_package(CLI11 2.1 REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
set(CMAKE_COMPILE_WARNING_AS_ERROR ${FATKERNEL_WARNINGS_AS_ERRORS})

add_subdirectory(harness)
add_subdirectory(bench)
add_subdirectory(cli)
add_subdirectory(examples)
if(FATKERNEL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
