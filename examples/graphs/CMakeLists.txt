add_executable(three_lines three_lines.cu)
target_link_libraries(three_lines PRIVATE fatkernel::fatkernel)
fatkernel_embed_ptx(three_lines)

# The programs that graphs-bench measures.
add_library(graph_programs OBJECT
  blas.cpp branches.cpp chain.cu counters.cu decoder.cu halos.cu kernels.cu large.cu library.cu
  mixed.cu nested.cpp one_stream.cpp program.cpp scratch.cu small_jobs.cu solver.cu tiny_chain.cu
  tokens.cu variables.cu)
target_link_libraries(graph_programs PUBLIC fatkernel::fatkernel CUDA::cublas)
fatkernel_embed_ptx(graph_programs)
