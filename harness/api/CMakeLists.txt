# fatkernel::fatkernel: optimize and compare for CUDA graphs. Its header needs only C++17.
add_library(fatkernel_library STATIC)
add_library(fatkernel::fatkernel ALIAS fatkernel_library)
fatkernel_sources(fatkernel_library *.cpp)
set_target_properties(fatkernel_library PROPERTIES
  EXPORT_NAME fatkernel OUTPUT_NAME fatkernel POSITION_INDEPENDENT_CODE ON)
target_compile_options(fatkernel_library PRIVATE ${hot})
target_compile_features(fatkernel_library INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)
target_include_directories(fatkernel_library PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

# The archive holds the folders that it uses, so that none of them is installed.
foreach(name IN ITEMS cuda_graph diagnose footprint graph measure model plan providers ptx report
    runtime splice store support toolchain)
  target_sources(fatkernel_library PRIVATE $<TARGET_OBJECTS:fatkernel_${name}>)
endforeach()
target_link_libraries(fatkernel_library
  PUBLIC CUDA::cudart_static
  PRIVATE $<BUILD_INTERFACE:fatkernel_graph> $<BUILD_INTERFACE:fatkernel_measure>
          ${fatkernel_fmt} fatkernel::nvJitLink)
