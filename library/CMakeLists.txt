# fatkernel::fatkernel: optimize and compare for CUDA graphs. Its header needs only C++17.
add_library(fatkernel_library STATIC
  compare.cpp graph_contest.cpp graph_reader.cpp imported_graph.cpp kernel_nodes.cpp lifetime.cpp
  node_replicas.cpp optimize.cpp)
add_library(fatkernel::fatkernel ALIAS fatkernel_library)
set_target_properties(fatkernel_library PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(fatkernel_library PUBLIC include ../kernels/include)
target_link_libraries(fatkernel_library
  PUBLIC CUDA::cudart_static PRIVATE fatkernel_graph fatkernel_measure fmt::fmt)
