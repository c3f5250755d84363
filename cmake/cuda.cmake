# Finds the toolkit and enables CUDA for the GPUs present, or else for sm_90.
find_package(CUDAToolkit 13.0 REQUIRED)
if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(
    COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
    RESULT_VARIABLE query_failed OUTPUT_VARIABLE capabilities ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
  set(architectures "")
  foreach(capability IN LISTS capabilities)
    if(NOT query_failed AND capability VERSION_GREATER_EQUAL 7.5)
      string(REPLACE "." "" architecture ${capability})
      list(APPEND architectures ${architecture})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES architectures)
  if(NOT architectures)
    set(architectures 90)
  endif()
  if(CMAKE_CUDA_COMPILER_LOADED) # By a parent project, whose own targets must not get these.
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}")
  else()
    set(CMAKE_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The GPUs to build for")
  endif()
endif()

enable_language(CUDA)
message(STATUS "Building for CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")

# CMake learnt nvcc's flag for C++20 in 3.25.2, and Debian 12 has 3.25.1.
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
