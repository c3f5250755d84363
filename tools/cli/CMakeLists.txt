# The verbs' work, so that the tests can link it.
add_library(fatkernel_verbs STATIC)
fatkernel_sources(fatkernel_verbs *.cpp EXCEPT init.cpp main.cpp)
target_link_libraries(fatkernel_verbs
  PUBLIC fatkernel_export fatkernel_frontend PRIVATE fatkernel_html nlohmann_json::nlohmann_json)
target_compile_options(fatkernel_verbs PRIVATE ${cool})

add_executable(fatkernel-cli)
fatkernel_sources(fatkernel-cli init.cpp main.cpp)
set_target_properties(fatkernel-cli PROPERTIES OUTPUT_NAME fatkernel)
target_link_libraries(fatkernel-cli PRIVATE fatkernel_verbs CLI11::CLI11)
# CLI11 takes several times as long to optimise as to compile, and the libraries do the work.
target_compile_options(fatkernel-cli PRIVATE -O0)
