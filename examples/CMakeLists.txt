set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
foreach(example IN ITEMS plain_ladder two_kernels captured_swarm dependent_tasks waiting
                        copy_pipeline)
  add_executable(${example} ${example}.cu)
  target_link_libraries(${example} PRIVATE fatkernel::dispatch)
endforeach()
add_subdirectory(graphs)
