find_package(GTest 1.12 REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>) # The tests build faster, and run fast enough.

add_library(test_support STATIC support/planning.cpp support/random_mix.cpp support/scratch_folder.cpp)
target_link_libraries(test_support PUBLIC fatkernel_bench fatkernel_verbs
  GTest::gmock GTest::gtest_main)
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

add_executable(host_tests
  bench/experiments_test.cpp bench/fixture_test.cpp bench/options_test.cpp bench/robot_test.cpp
  bench/studies_test.cpp cli/inspection_test.cpp cli/params_test.cpp export/export_test.cpp
  export/text_test.cpp frontend/console_test.cpp frontend/exit_code_test.cpp fuse/facts_test.cpp
  fuse/program_test.cpp fuse/ptx_test.cpp fuse/reach_test.cpp graph/edges_test.cpp
  graph/graph_mix_test.cpp graph/graph_plans_test.cpp
  kernels/completion_test.cpp kernels/queue_test.cpp
  kernels/table_test.cpp load/build_cache_test.cpp load/cpp_name_test.cpp load/data_file_test.cpp
  load/expression_test.cpp load/mix_file_errors_test.cpp load/mix_file_test.cpp
  load/nearest_test.cpp load/nvcc_flags_test.cpp load/nvcc_test.cpp load/signature_test.cpp
  load/sources_test.cpp load/starter_test.cpp measure/reference_check_test.cpp
  measure/sampling_test.cpp measure/tuner_test.cpp measure/watchdog_test.cpp model/copies_test.cpp
  model/dependencies_test.cpp model/element_test.cpp model/floor_test.cpp model/mix_test.cpp
  model/partitions_test.cpp model/shares_test.cpp model/statistics_test.cpp model/trace_test.cpp
  plan/auto_test.cpp plan/copies_test.cpp plan/properties_test.cpp plan/strategies_test.cpp
  programs/own_kernels_test.cpp programs/results_verbs_test.cpp report/changes_test.cpp
  report/chrome_trace_test.cpp report/csv_test.cpp report/plan_json_test.cpp
  report/result_folder_test.cpp report/stored_trace_test.cpp report/sweep_verdict_test.cpp
  report/terminal_test.cpp report/text_test.cpp store/disk_cache_test.cpp
  programs/without_gpu_test.cpp pointers.ptx)
target_link_libraries(host_tests PRIVATE test_support fatkernel_graph nlohmann_json::nlohmann_json)
add_custom_command(OUTPUT pointers.ptx DEPENDS corpus/pointers.cu VERBATIM
  COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -ptx -arch=sm_90
          ${CMAKE_CURRENT_SOURCE_DIR}/corpus/pointers.cu -o pointers.ptx)

# Each of these reports itself skipped where there is no GPU.
add_executable(gpu_tests
  gpu/executor_gpu_test.cpp gpu/ptx_fuser_gpu_test.cpp
  kernels/completion_gpu_test.cpp kernels/fat_kernel_gpu_test.cu kernels/persistent_kernel_gpu_test.cu
  kernels/robot_gpu_test.cpp kernels/workloads_gpu_test.cpp
  measure/across_devices_gpu_test.cpp measure/comparison_gpu_test.cpp measure/copies_gpu_test.cpp
  measure/timer_gpu_test.cpp measure/tracer_gpu_test.cpp measure/verifier_gpu_test.cpp
  support/test_kernels.cu)
target_link_libraries(gpu_tests PRIVATE test_support)

add_executable(program_gpu_tests
  programs/own_kernels_gpu_test.cpp programs/studies_gpu_test.cpp programs/with_gpu_test.cpp)
target_link_libraries(program_gpu_tests PRIVATE test_support nlohmann_json::nlohmann_json)

add_dependencies(host_tests fatkernel-bench fatkernel-cli graphs-bench three_lines)
add_dependencies(program_gpu_tests fatkernel-bench fatkernel-cli
  plain_ladder two_kernels captured_swarm dependent_tasks waiting copy_pipeline three_lines)

gtest_discover_tests(host_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS host TIMEOUT 120)
foreach(program IN ITEMS gpu_tests program_gpu_tests)
  gtest_discover_tests(${program} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
    PROPERTIES LABELS gpu TIMEOUT 120 RESOURCE_LOCK gpu)
endforeach()

add_subdirectory(diagnose)
add_subdirectory(find)
add_subdirectory(library)
add_subdirectory(page)
