# One library per room. What each links is what it may use; see docs/architecture.md.

add_library(fatkernel_model STATIC
  model/copies.cpp model/dependencies.cpp model/device_spec.cpp model/floor.cpp model/mix.cpp
  model/partitions.cpp model/shares.cpp model/statistics.cpp model/timeline.cpp model/trace.cpp)
target_include_directories(fatkernel_model PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)

add_library(fatkernel_plan STATIC
  plan/auto.cpp plan/check.cpp plan/cost_model.cpp plan/explain.cpp plan/fat.cpp plan/grouping.cpp
  plan/lanes.cpp plan/partitioned.cpp plan/persistent.cpp plan/proposals.cpp plan/sharing.cpp
  plan/staging.cpp plan/strategy.cpp plan/survey.cpp plan/tweaks.cpp plan/unfused.cpp)
target_link_libraries(fatkernel_plan PUBLIC fatkernel_model PRIVATE fmt::fmt)

add_library(fatkernel_gpu STATIC
  gpu/device.cpp gpu/executor.cpp gpu/green_contexts.cpp
  gpu/mix_memory.cpp gpu/probes.cu gpu/segments.cu gpu/step_launches.cpp gpu/template_fuser.cpp)
target_link_libraries(fatkernel_gpu PUBLIC fatkernel_model fatkernel::dispatch PRIVATE fmt::fmt)

add_library(fatkernel_measure STATIC
  measure/across_devices.cpp measure/comparison.cpp measure/contest.cpp measure/frames.cpp
  measure/halves.cpp measure/reference_check.cpp measure/sampling.cpp measure/step_clock.cpp
  measure/timer.cpp measure/tracer.cpp measure/tuner.cpp measure/verifier.cpp)
target_link_libraries(fatkernel_measure
  PUBLIC fatkernel_plan fatkernel_gpu PRIVATE fmt::fmt CUDA::nvtx3)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fatkernel_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/stamp_version.cmake
  BYPRODUCTS ${version_source} VERBATIM)

add_library(fatkernel_report STATIC
  report/csv.cpp report/files.cpp report/plan_json.cpp report/result_folder.cpp report/rows_csv.cpp
  report/terminal.cpp report/trace_json.cpp report/verdict.cpp ${version_source})
add_dependencies(fatkernel_report fatkernel_version)
target_link_libraries(fatkernel_report
  PUBLIC fatkernel_model PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# Errors then name the key. g++ 12 sees a bad array index in that code where there is none.
set_source_files_properties(report/plan_json.cpp report/result_folder.cpp PROPERTIES
  COMPILE_DEFINITIONS JSON_DIAGNOSTICS=1 COMPILE_OPTIONS -Wno-array-bounds)
