find_package(GTest 1.12 REQUIRED)
include(GoogleTest)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>) # The tests build faster, and run fast enough.

# GPU tests share the GPU. Those with KnownAnswer in their name time work or count free memory, so
# each of them runs alone. Each set-up takes a context, which is too much for many tests at once.
function(discover_gpu_tests program)
  set(options NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60 PROPERTIES LABELS gpu TIMEOUT 300
    ENVIRONMENT FATKERNEL_SET_UPS=1)
  gtest_discover_tests(${program} TEST_FILTER -*KnownAnswer* ${options})
  gtest_discover_tests(${program} TEST_FILTER *KnownAnswer* ${options} RUN_SERIAL ON)
endfunction()

add_library(test_support STATIC)
fatkernel_sources(test_support support/*.cpp)
target_link_libraries(test_support PUBLIC fatkernel_bench fatkernel_verbs
  GTest::gmock GTest::gtest_main)
target_compile_definitions(test_support PUBLIC
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

# A folder's tests are compiled together. Those named *_gpu_test report themselves skipped where
# there is no GPU.
add_executable(host_tests footprints.ptx pointers.ptx waits.ptx)
add_executable(gpu_tests)
add_executable(program_gpu_tests)
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp */*_test.cu)
foreach(test IN LISTS tests)
  cmake_path(GET test PARENT_PATH folder)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    continue()
  elseif(test MATCHES "^programs/.*_gpu_test")
    fatkernel_sources(program_gpu_tests ${test})
  elseif(test MATCHES "_gpu_test")
    fatkernel_sources(gpu_tests ${test})
  else()
    fatkernel_sources(host_tests ${test})
    set_property(SOURCE ${test} PROPERTY UNITY_GROUP ${folder})
  endif()
endforeach()
set_property(TARGET host_tests PROPERTY UNITY_BUILD_MODE GROUP)

target_link_libraries(host_tests PRIVATE
  test_support fatkernel_diagnose fatkernel_graph fatkernel_html nlohmann_json::nlohmann_json)
add_library(test_kernels STATIC support/test_kernels.cu)
target_link_libraries(test_kernels PRIVATE fatkernel_bench)
fatkernel_embed_ptx(test_kernels)
target_link_libraries(gpu_tests PRIVATE test_kernels test_support)
target_link_libraries(program_gpu_tests PRIVATE test_support nlohmann_json::nlohmann_json)

foreach(name IN ITEMS footprints pointers waits)
  add_custom_command(OUTPUT ${name}.ptx DEPENDS corpus/${name}.cu VERBATIM
    COMMAND ${CMAKE_CUDA_COMPILER} -std=c++20 -ptx -arch=sm_90
            ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}.cu -o ${name}.ptx)
endforeach()
# The raw traces of the diagnosis study. `make record` leaves a new copy in build/diagnosis.tar.xz.
set(recording ${CMAKE_CURRENT_SOURCE_DIR}/diagnose/recorded_h100.tar.xz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recording})
file(ARCHIVE_EXTRACT INPUT ${recording} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/diagnose/recorded)

add_executable(scenes record/scenes.cu)
target_link_libraries(scenes PRIVATE CUDA::nvtx3)

add_dependencies(host_tests fatkernel-bench fatkernel-cli graphs-bench planning-bench three_lines)
add_dependencies(program_gpu_tests fatkernel-bench fatkernel-cli
  plain_ladder two_kernels captured_swarm dependent_tasks waiting copy_pipeline three_lines scenes)

gtest_discover_tests(host_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS host TIMEOUT 600)
discover_gpu_tests(gpu_tests)
discover_gpu_tests(program_gpu_tests)

add_subdirectory(providers)
add_subdirectory(interface)
add_subdirectory(api)
add_subdirectory(stress)
