# One library per room. What each links is what it may use; see docs/architecture.md.

set(CMAKE_POSITION_INDEPENDENT_CODE ON) # A user's shared library may link them.

function(fatkernel_room room optimization)
  add_library(fatkernel_${room} STATIC)
  fatkernel_sources(fatkernel_${room} ${room}/*.cpp ${room}/*.cu)
  target_compile_options(fatkernel_${room} PRIVATE ${optimization})
endfunction()

fatkernel_room(model ${hot})
target_include_directories(fatkernel_model PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/include)
target_include_directories(fatkernel_model SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}) # f16, bf16

fatkernel_room(store ${cool})
target_link_libraries(fatkernel_store PUBLIC fatkernel_model PRIVATE fmt::fmt)

fatkernel_room(plan ${hot})
target_link_libraries(fatkernel_plan PUBLIC fatkernel_model PRIVATE fmt::fmt)

fatkernel_room(fuse ${cool})
fatkernel_embed(fatkernel_fuse fuse/snippets.ptx.in)
target_link_libraries(fatkernel_fuse PUBLIC fatkernel_store
  PRIVATE fatkernel::dispatch fmt::fmt Threads::Threads fatkernel::nvJitLink)

fatkernel_room(names ${cool})
target_link_libraries(fatkernel_names PUBLIC fatkernel_model PRIVATE fmt::fmt)

fatkernel_room(gpu ${hot})
# Without tuning, optimize needs no other device code of ours, so it works on any GPU.
set_source_files_properties(gpu/empty_kernel.cu PROPERTIES
  COMPILE_OPTIONS "--generate-code=arch=compute_75,code=compute_75")
target_link_libraries(fatkernel_gpu PUBLIC fatkernel_fuse fatkernel::dispatch PRIVATE fmt::fmt)

fatkernel_room(measure ${hot})
target_link_libraries(fatkernel_measure
  PUBLIC fatkernel_plan fatkernel_gpu PRIVATE fatkernel_diagnose fmt::fmt CUDA::nvtx3)

fatkernel_room(diagnose ${cool})
target_link_libraries(fatkernel_diagnose
  PUBLIC fatkernel_plan PRIVATE fatkernel_report fmt::fmt nlohmann_json::nlohmann_json)

fatkernel_room(report ${cool})
target_link_libraries(fatkernel_report
  PUBLIC fatkernel_store PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(fatkernel_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DVERSION=${PROJECT_VERSION}
          -DOUTPUT=${version_source} -P ${PROJECT_SOURCE_DIR}/cmake/stamp_version.cmake
  BYPRODUCTS ${version_source} VERBATIM)
target_sources(fatkernel_report PRIVATE ${version_source})
set_source_files_properties(${version_source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(fatkernel_report fatkernel_version)

fatkernel_room(find ${cool})
target_link_libraries(fatkernel_find PUBLIC fatkernel_fuse PRIVATE fmt::fmt)

fatkernel_room(graph ${cool})
target_include_directories(fatkernel_graph PUBLIC ${PROJECT_SOURCE_DIR}/library/include)
target_include_directories(fatkernel_graph SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(fatkernel_graph
  PUBLIC fatkernel_find fatkernel_plan fatkernel_report PRIVATE fatkernel_names fmt::fmt)

if(NOT FATKERNEL_BUILD_PROGRAMS)
  return()
endif()

fatkernel_room(page ${cool})
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} page/assets/*)
fatkernel_embed(fatkernel_page ${assets})
target_link_libraries(fatkernel_page
  PUBLIC fatkernel_report PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

fatkernel_room(load ${cool})
# yaml-cpp 0.7 and 0.8 name their targets differently.
target_link_libraries(fatkernel_load PUBLIC fatkernel_fuse fatkernel_names
  PRIVATE fmt::fmt Threads::Threads $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

fatkernel_room(export ${cool})
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} export/templates/*.in)
fatkernel_embed(fatkernel_export ${templates})
target_link_libraries(fatkernel_export PUBLIC fatkernel_load PRIVATE fmt::fmt)
