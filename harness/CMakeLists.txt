# One library per room. What each links is what it may use; see docs/architecture.md.

set(CMAKE_POSITION_INDEPENDENT_CODE ON) # A user's shared library may link them.

add_library(fatkernel_model STATIC
  model/copies.cpp model/dependencies.cpp model/device_spec.cpp model/element.cpp model/floor.cpp
  model/mix.cpp model/partitions.cpp model/prelude.cpp model/shares.cpp model/statistics.cpp
  model/timeline.cpp model/trace.cpp)
target_include_directories(fatkernel_model PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)

target_include_directories(fatkernel_model SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}) # f16, bf16

add_library(fatkernel_store STATIC store/disk_cache.cpp store/files.cpp store/process.cpp)
target_link_libraries(fatkernel_store PUBLIC fatkernel_model PRIVATE fmt::fmt)

add_library(fatkernel_plan STATIC
  plan/auto.cpp plan/check.cpp plan/cost_model.cpp plan/explain.cpp plan/fat.cpp plan/grouping.cpp
  plan/lanes.cpp plan/partitioned.cpp plan/persistent.cpp plan/proposals.cpp plan/sharing.cpp
  plan/staging.cpp plan/strategy.cpp plan/survey.cpp plan/tweaks.cpp plan/unfused.cpp)
target_link_libraries(fatkernel_plan PUBLIC fatkernel_model PRIVATE fmt::fmt)

find_library(FATKERNEL_NVJITLINK nvJitLink REQUIRED HINTS ${CUDAToolkit_LIBRARY_DIR})
add_library(fatkernel_fuse STATIC
  fuse/access.cpp fuse/assembler.cpp fuse/body.cpp fuse/control_flow.cpp fuse/effort.cpp
  fuse/facts.cpp fuse/images.cpp fuse/lexer.cpp fuse/lone.cpp fuse/operands.cpp fuse/parser.cpp
  fuse/program.cpp fuse/ptx.cpp fuse/reach.cpp fuse/refusals.cpp fuse/rewriting.cpp fuse/splice.cpp)
fatkernel_embed(fatkernel_fuse fuse/snippets.ptx.in)
target_link_libraries(fatkernel_fuse PUBLIC fatkernel_store
  PRIVATE fatkernel::dispatch fmt::fmt Threads::Threads ${FATKERNEL_NVJITLINK})

# The part of load that graphs need too.
add_library(fatkernel_names STATIC load/cpp_name.cpp load/cpp_tokens.cpp)
target_link_libraries(fatkernel_names PUBLIC fatkernel_model PRIVATE fmt::fmt)

add_library(fatkernel_gpu STATIC
  gpu/device.cpp gpu/executor.cpp gpu/green_contexts.cpp
  gpu/mix_memory.cpp gpu/probes.cu gpu/ptx_fuser.cpp gpu/segments.cu gpu/step_launches.cpp
  gpu/template_fuser.cpp)
target_link_libraries(fatkernel_gpu PUBLIC fatkernel_fuse fatkernel::dispatch PRIVATE fmt::fmt)

add_library(fatkernel_measure STATIC
  measure/across_devices.cpp measure/comparison.cpp measure/contest.cpp measure/frames.cpp
  measure/halves.cpp measure/limits.cpp measure/own_kernels.cpp measure/reference_check.cpp
  measure/run_context.cpp measure/sampling.cpp measure/step_clock.cpp measure/suspect_outputs.cpp
  measure/timer.cpp measure/tracer.cpp measure/tuner.cpp measure/verifier.cpp measure/watchdog.cpp)
target_link_libraries(fatkernel_measure
  PUBLIC fatkernel_plan fatkernel_gpu PRIVATE fatkernel_diagnose fmt::fmt CUDA::nvtx3)

add_subdirectory(diagnose)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fatkernel_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/stamp_version.cmake
  BYPRODUCTS ${version_source} VERBATIM)

add_library(fatkernel_report STATIC
  report/changes.cpp report/changes_text.cpp report/chrome_trace.cpp report/csv.cpp
  report/csv_fields.cpp report/findings_json.cpp report/json_text.cpp report/plan_json.cpp
  report/result_folder.cpp report/rows_csv.cpp report/stored_trace.cpp report/sweep_verdict.cpp
  report/terminal.cpp report/text.cpp report/trace_json.cpp report/verdict.cpp
  ${version_source})
add_dependencies(fatkernel_report fatkernel_version)
target_link_libraries(fatkernel_report
  PUBLIC fatkernel_store PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# Errors then name the key. g++ 12 sees a bad array index in that code where there is none.
# The flag also renames the exceptions, so a file that throws and one that catches must agree on it.
set_source_files_properties(report/findings_json.cpp report/plan_json.cpp report/result_folder.cpp
  PROPERTIES COMPILE_DEFINITIONS JSON_DIAGNOSTICS=1 COMPILE_OPTIONS -Wno-array-bounds)

add_library(fatkernel_find STATIC
  find/binary_code.cpp find/cuobjdump.cpp find/elf_file.cpp find/embedded_ptx.cpp
  find/own_binaries.cpp find/ptx_finder.cpp find/ptx_match.cpp find/ptx_outline.cpp
  find/same_code.cpp)
target_link_libraries(fatkernel_find PUBLIC fatkernel_fuse PRIVATE fmt::fmt)

add_library(fatkernel_graph STATIC
  graph/account.cpp graph/effects.cpp graph/graph_kernels.cpp graph/graph_mix.cpp
  graph/graph_plans.cpp graph/known_memory.cpp graph/needed_edges.cpp graph/snapshot.cpp)
target_include_directories(fatkernel_graph PUBLIC ${PROJECT_SOURCE_DIR}/library/include)
target_include_directories(fatkernel_graph SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(fatkernel_graph
  PUBLIC fatkernel_find fatkernel_plan fatkernel_report PRIVATE fatkernel_names fmt::fmt)

# These mostly wait for other programs, and build much faster so. Likewise load and export.
foreach(room IN ITEMS find fuse names)
  target_compile_options(fatkernel_${room} PRIVATE -O1)
endforeach()

if(NOT FATKERNEL_BUILD_PROGRAMS)
  return()
endif()

add_subdirectory(page)

add_library(fatkernel_load STATIC
  load/arguments.cpp load/binding.cpp load/buffers.cpp load/build_cache.cpp
  load/data_file.cpp load/expression.cpp load/kernel_templates.cpp
  load/launches.cpp load/mix_file.cpp load/name_index.cpp load/nearest.cpp load/number.cpp
  load/nvcc.cpp load/nvcc_flags.cpp load/nvcc_options.cpp load/repeats.cpp load/signature.cpp
  load/source_files.cpp load/sources.cpp load/starter.cpp load/starter_task.cpp load/symbols.cpp
  load/task_list.cpp load/tasks.cpp load/yaml_node.cpp load/yaml_reader.cpp)
# yaml-cpp 0.7 and 0.8 name their targets differently.
target_link_libraries(fatkernel_load PUBLIC fatkernel_fuse fatkernel_names
  PRIVATE fmt::fmt Threads::Threads $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

add_library(fatkernel_export STATIC
  export/code_tables.cpp export/export.cpp export/interface.cpp export/names.cpp
  export/plan_tables.cpp export/self_test.cpp export/text.cpp)
fatkernel_embed(fatkernel_export
  export/templates/binding.cu.in export/templates/loading.cu.in export/templates/ordering.cu.in
  export/templates/plan.cu.in export/templates/plan.hpp.in export/templates/self_test.cu.in
  export/templates/self_test_memory.cu.in export/templates/self_test_timing.cu.in)
target_link_libraries(fatkernel_export PUBLIC fatkernel_load PRIVATE fmt::fmt)

foreach(room IN ITEMS load export)
  target_compile_options(fatkernel_${room} PRIVATE -O1)
endforeach()
