# One library per folder. What each links is what it may use; see docs/architecture.md.

set(CMAKE_POSITION_INDEPENDENT_CODE ON) # A user's shared library may link them.

# Defines fatkernel_NAME, after the last part of FOLDER. The other arguments are what it links.
function(fatkernel_folder folder optimization)
  cmake_path(GET folder FILENAME name)
  add_library(fatkernel_${name} STATIC)
  fatkernel_sources(fatkernel_${name} ${folder}/*.cpp ${folder}/*.cu)
  target_compile_options(fatkernel_${name} PRIVATE ${optimization})
  target_link_libraries(fatkernel_${name} PRIVATE ${fatkernel_fmt} ${ARGN})
endfunction()

set(json nlohmann_json::nlohmann_json)

fatkernel_folder(support ${hot})
target_include_directories(fatkernel_support PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(fatkernel_support SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})

fatkernel_folder(model ${hot} PUBLIC fatkernel_support)
fatkernel_folder(store ${cool} PUBLIC fatkernel_model)
fatkernel_folder(plan ${hot} PUBLIC fatkernel_model)
fatkernel_folder(ptx ${cool} PUBLIC fatkernel_model)
fatkernel_folder(ptx/footprint ${hot} PUBLIC fatkernel_ptx)
fatkernel_folder(toolchain ${cool} fatkernel::nvJitLink PUBLIC fatkernel_ptx fatkernel_store)
fatkernel_folder(toolchain/providers ${cool} Threads::Threads PUBLIC fatkernel_toolchain)

fatkernel_folder(splice ${cool} Threads::Threads PUBLIC fatkernel_footprint fatkernel_toolchain)
fatkernel_embed(fatkernel_splice splice/snippets.ptx.in)

fatkernel_folder(report ${cool} ${json} PUBLIC fatkernel_store)
set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fatkernel_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/stamp_version.cmake
  BYPRODUCTS ${version_source} VERBATIM)
target_sources(fatkernel_report PRIVATE ${version_source})
set_source_files_properties(${version_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(fatkernel_report fatkernel_version)

fatkernel_folder(diagnose ${cool} fatkernel_report ${json} PUBLIC fatkernel_plan)
fatkernel_folder(import/cuda_graph ${cool}
  PUBLIC fatkernel_plan fatkernel_providers fatkernel_splice)
fatkernel_folder(plan/graph ${cool} PUBLIC fatkernel_cuda_graph fatkernel_report)
fatkernel_folder(runtime ${hot} PUBLIC fatkernel_plan fatkernel::dispatch)
fatkernel_folder(measure ${hot} fatkernel_diagnose CUDA::nvtx3
  PUBLIC fatkernel_plan fatkernel_runtime)

if(NOT FATKERNEL_BUILD_PROGRAMS)
  return()
endif()

fatkernel_folder(toolchain/nvcc ${cool} Threads::Threads PUBLIC fatkernel_toolchain)
# yaml-cpp 0.7 and 0.8 name their targets differently.
fatkernel_folder(import/mix_file ${cool}
  $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>
  PUBLIC fatkernel_footprint fatkernel_nvcc)

fatkernel_folder(record ${cool} PUBLIC fatkernel_store)
fatkernel_folder(import/recording ${cool} PUBLIC fatkernel_graph fatkernel_mix_file fatkernel_record)

fatkernel_folder(report/html ${cool} ${json} PUBLIC fatkernel_report)
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} report/html/assets/*)
fatkernel_embed(fatkernel_html ${assets})

fatkernel_folder(report/export ${cool} PUBLIC fatkernel_mix_file fatkernel_plan fatkernel_splice)
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  report/export/templates/*.in)
fatkernel_embed(fatkernel_export ${templates} ../include/fatkernel/detail/outside_capture.hpp
  model/executable.hpp runtime/runtime.hpp runtime/runtime.cpp)
