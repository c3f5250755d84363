# What users of each released version may write. That it compiles is the test.
file(GLOB kernel_users CONFIGURE_DEPENDS kernels_*.cu)
add_library(kernel_interface OBJECT ${kernel_users})
target_link_libraries(kernel_interface PRIVATE fatkernel::dispatch)

file(GLOB graph_users CONFIGURE_DEPENDS graph_*.cpp)
add_library(graph_interface OBJECT ${graph_users})
set_target_properties(graph_interface PROPERTIES CXX_STANDARD 17)
target_link_libraries(graph_interface PRIVATE fatkernel::fatkernel)
