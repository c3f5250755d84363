# Everything but main, so that the tests can link it.
add_library(fatkernel_bench STATIC
  builtin_fuser.cu cublas.cpp declared_costs.cu experiment.cpp fixture.cpp mix_builder.cpp mixes.cpp
  options.cpp random_mix.cpp requests.cpp robot.cpp robot_fuser.cu robot_tasks.cu runner.cpp
  selection.cpp sweeps.cpp tasks.cu
  studies/dispatch.cpp studies/frames.cpp studies/peers.cpp studies/random.cpp
  studies/stream_count.cpp studies/workloads.cpp)
# CLI11 takes several times as long to optimise as to compile, and runs once.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(fatkernel_bench
  PUBLIC fatkernel_measure fatkernel_report fmt::fmt
  PRIVATE benchmark::benchmark CLI11::CLI11 CUDA::cublas)

add_executable(fatkernel-bench main.cpp)
target_link_libraries(fatkernel-bench PRIVATE fatkernel_bench)

add_executable(planning-bench planning_main.cpp)
target_link_libraries(planning-bench PRIVATE fatkernel_bench)
