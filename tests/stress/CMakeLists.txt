# `make stress` runs these, and CTest does not: they take minutes, and fill the GPU's memory. Each
# reports itself skipped where there is no GPU.
file(GLOB harness_side CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_gpu_test.cpp)
list(REMOVE_ITEM harness_side library_gpu_test.cpp)
list(APPEND harness_side growth.cpp stress.cpp)
set(library_side library_gpu_test.cpp ../api/graph_test.cpp ../api/graphs.cpp
  ../api/memory.cpp)

add_executable(stress_tests)
fatkernel_sources(stress_tests ${harness_side} ${library_side}
  ../api/fusable_kernels.cu ../api/special_kernels.cu)
target_link_libraries(stress_tests PRIVATE test_support fatkernel::fatkernel)
fatkernel_embed_ptx(stress_tests)
add_dependencies(stress_tests fatkernel-bench fatkernel-cli)

# Each side has a Graph and a Stream of its own, so they cannot share a unit.
set_property(TARGET stress_tests PROPERTY UNITY_BUILD_MODE GROUP)
set_property(SOURCE ${harness_side} PROPERTY UNITY_GROUP harness)
set_property(SOURCE ${library_side} PROPERTY UNITY_GROUP library)

target_sources(host_tests PRIVATE trials_test.cpp)
