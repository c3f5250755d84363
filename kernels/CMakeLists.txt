# The header-only library. The workloads beside it are headers too, included by their path.
add_library(fatkernel_dispatch INTERFACE)
add_library(fatkernel::dispatch ALIAS fatkernel_dispatch)
target_include_directories(fatkernel_dispatch INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_link_libraries(fatkernel_dispatch INTERFACE CUDA::cudart_static)
