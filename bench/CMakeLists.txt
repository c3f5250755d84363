# The reference kernels stand apart, since their PTX would only slow the build and each start.
add_library(fatkernel_reference STATIC)
fatkernel_sources(fatkernel_reference reference/*.cu)
target_link_libraries(fatkernel_reference PRIVATE fatkernel_runtime)

# Everything but main, so that the tests can link it.
add_library(fatkernel_bench STATIC)
fatkernel_sources(fatkernel_bench *.cpp *.cu studies/*.cpp EXCEPT main.cpp)
target_compile_options(fatkernel_bench PRIVATE ${hot})
# CLI11 takes several times as long to optimise as to compile, and runs once.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)
# The waits are timed beside this work, so it is optimised in every build.
set_source_files_properties(openmp_load.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(fatkernel_bench
  PUBLIC fatkernel_frontend
  PRIVATE fatkernel_providers fatkernel_reference fatkernel_splice
          benchmark::benchmark CLI11::CLI11 CUDA::cublas OpenMP::OpenMP_CXX)
fatkernel_embed_ptx(fatkernel_bench)

add_executable(fatkernel-bench main.cpp)
target_link_libraries(fatkernel-bench PRIVATE fatkernel_bench)

if(NOT FATKERNEL_BUILD_EXTRAS)
  return()
endif()

add_executable(planning-bench)
fatkernel_sources(planning-bench planning/*.cpp)
target_compile_options(planning-bench PRIVATE -O0)
fatkernel_embed(planning-bench planning/kernels.ptx)
target_link_libraries(planning-bench
  PRIVATE fatkernel_bench fatkernel_diagnose fatkernel_export fatkernel_html)

add_executable(graphs-bench)
fatkernel_sources(graphs-bench graphs/*.cpp graphs/*.cu)
fatkernel_embed_ptx(graphs-bench)
set_source_files_properties(graphs/main.cpp PROPERTIES COMPILE_OPTIONS -O0) # For CLI11.
target_link_libraries(graphs-bench PRIVATE graph_programs fatkernel_frontend CLI11::CLI11)

add_executable(record-launches record/launches.cu)
target_link_libraries(record-launches PRIVATE CUDA::nvtx3)
