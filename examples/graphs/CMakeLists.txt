add_executable(three_lines three_lines.cu)
target_link_libraries(three_lines PRIVATE fatkernel::fatkernel)
fatkernel_embed_ptx(three_lines)

# The programs that graphs-bench measures.
add_library(graph_programs OBJECT
  branches.cpp chain.cu kernels.cu large.cu mixed.cu one_stream.cpp program.cpp small_jobs.cu)
target_link_libraries(graph_programs PUBLIC fatkernel::fatkernel CUDA::cublas)
fatkernel_embed_ptx(graph_programs)
