# The public library, tested as a user's program would use it.

# Kernels whose PTX is not embedded: nvcc keeps one library's in the program, and not the other's.
set(numbered "^([0-9]+[af]?)(-real|-virtual)?$")
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE ${numbered} "\\1" OUTPUT_VARIABLE with_ptx)
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE ${numbered} "\\1-real" OUTPUT_VARIABLE without_ptx)
foreach(name IN ITEMS with_ptx without_ptx)
  add_library(kernel_${name} STATIC ${name}.cu)
  set_target_properties(kernel_${name} PROPERTIES CUDA_ARCHITECTURES "${${name}}")
  target_include_directories(kernel_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(kernel_${name} PRIVATE fatkernel::dispatch)
endforeach()
target_sources(kernel_without_ptx PRIVATE waits_without_ptx.cu)

# Each of these reports itself skipped where there is no GPU.
add_executable(library_gpu_tests)
fatkernel_sources(library_gpu_tests *.cpp *.cu ../support/scratch_folder.cpp
  EXCEPT shared_library.cpp with_ptx.cu without_ptx.cu waits_without_ptx.cu)
target_link_libraries(library_gpu_tests PRIVATE fatkernel::fatkernel kernel_with_ptx
  kernel_without_ptx fatkernel_store fmt::fmt CUDA::cublas GTest::gmock GTest::gtest_main)
target_compile_definitions(library_gpu_tests PRIVATE BUILD_DIR="${PROJECT_BINARY_DIR}")
fatkernel_embed(library_gpu_tests without_ptx.ptx)
fatkernel_embed_ptx(library_gpu_tests)

discover_gpu_tests(library_gpu_tests)

add_library(shared_library SHARED shared_library.cpp)
set_target_properties(shared_library PROPERTIES CXX_STANDARD 17)
target_link_libraries(shared_library PRIVATE fatkernel::fatkernel)
target_link_options(shared_library PRIVATE LINKER:--no-undefined)
