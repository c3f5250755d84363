set(studies
  collect_results copy_kind copy_order ct_pipeline cublas_streams diagnosis dispatch frames
  host_waits launch_costs multi_gpu peers random stream_count timing_traps workloads)
list(TRANSFORM studies REPLACE ".+" "studies/\\0.cpp")

# Everything but main, so that the tests can link it.
add_library(fatkernel_bench STATIC
  break_even.cpp builtin_fuser.cu cores.cpp cublas.cpp declared_costs.cu experiment.cpp fixture.cpp
  mix_builder.cpp mixes.cpp openmp_load.cpp options.cpp random_mix.cpp requests.cpp robot.cpp
  robot_fuser.cu robot_tasks.cu runner.cpp selection.cpp study.cpp study_tasks.cu sweeps.cpp
  tasks.cu unloaded_fuser.cu ${studies})
# CLI11 takes several times as long to optimise as to compile, and runs once.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)
# The waits are timed beside this work, so it is optimised in every build.
set_source_files_properties(openmp_load.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_link_libraries(fatkernel_bench
  PUBLIC fatkernel_frontend
  PRIVATE benchmark::benchmark CLI11::CLI11 CUDA::cublas OpenMP::OpenMP_CXX)

add_executable(fatkernel-bench main.cpp)
target_link_libraries(fatkernel-bench PRIVATE fatkernel_bench)

add_executable(planning-bench planning_main.cpp)
target_link_libraries(planning-bench PRIVATE fatkernel_bench)

add_executable(graphs-bench graph_row.cpp graph_trial.cpp graph_verifier.cpp graphs_main.cpp)
set_source_files_properties(graphs_main.cpp PROPERTIES COMPILE_OPTIONS -O0) # For CLI11.
target_link_libraries(graphs-bench PRIVATE graph_programs fatkernel_frontend CLI11::CLI11)
