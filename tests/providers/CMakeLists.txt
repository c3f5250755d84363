# Libraries as nvcc builds them, for the search to look into.
function(add_ptx_fixture name type architectures)
  add_library(ptx_fixture_${name} ${type} ${ARGN})
  set_target_properties(ptx_fixture_${name} PROPERTIES
    CUDA_ARCHITECTURES "${architectures}" POSITION_INDEPENDENT_CODE ON)
  add_dependencies(ptx_finder_tests ptx_fixture_${name})
endfunction()

add_executable(ptx_finder_tests)
fatkernel_sources(ptx_finder_tests *.cpp ../support/scratch_folder.cpp)
target_link_libraries(ptx_finder_tests PRIVATE
  fatkernel_providers fmt::fmt GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_definitions(ptx_finder_tests PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}"
  FIXTURES_DIR="${CMAKE_CURRENT_BINARY_DIR}" CMAKE_PROGRAM="${CMAKE_COMMAND}"
  CMAKE_GENERATOR="${CMAKE_GENERATOR}" NVCC_PROGRAM="${CMAKE_CUDA_COMPILER}")
gtest_discover_tests(ptx_finder_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS host TIMEOUT 600)

add_ptx_fixture(whole MODULE "80-virtual;90" fixtures/first.cu fixtures/second.cu)
target_compile_options(ptx_fixture_whole PRIVATE -lineinfo)
add_ptx_fixture(bare MODULE 90-real fixtures/first.cu)
fatkernel_embed_ptx(ptx_fixture_bare)
add_ptx_fixture(unfused MODULE 90 fixtures/first.cu)
target_compile_options(ptx_fixture_unfused PRIVATE --fmad=false)
fatkernel_embed_ptx(ptx_fixture_unfused)

add_ptx_fixture(packed MODULE 90 fixtures/first.cu)
target_compile_options(ptx_fixture_packed PRIVATE --compress-mode=size)
add_ptx_fixture(separable MODULE 90-real fixtures/tiles.cu)
set_target_properties(ptx_fixture_separable PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
fatkernel_embed_ptx(ptx_fixture_separable)
add_ptx_fixture(tiles MODULE 90 fixtures/tiles.cu)
add_ptx_fixture(older MODULE 80 fixtures/first.cu)
add_ptx_fixture(family MODULE OFF fixtures/first.cu)
target_compile_options(ptx_fixture_family PRIVATE
  --generate-code=arch=compute_100f,code=sm_100f --generate-code=arch=compute_100,code=compute_100)

# One file's cubin and then the other's PTX.
add_ptx_fixture(virtual OBJECT 90-virtual fixtures/second.cu)
add_ptx_fixture(halves MODULE 90-real fixtures/first.cu $<TARGET_OBJECTS:ptx_fixture_virtual>)
