# The header-only library.
add_library(fatkernel_dispatch INTERFACE)
add_library(fatkernel::dispatch ALIAS fatkernel_dispatch)
set_property(TARGET fatkernel_dispatch PROPERTY EXPORT_NAME dispatch)
target_include_directories(fatkernel_dispatch INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_link_libraries(fatkernel_dispatch INTERFACE CUDA::cudart_static)
# A parent project may have enabled only CUDA, and CMake then knows no C++ features there.
target_compile_features(fatkernel_dispatch INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  target_compile_options(fatkernel_dispatch INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
else()
  target_compile_features(fatkernel_dispatch INTERFACE cuda_std_20)
endif()
