add_executable(fatkernel-cli main.cpp show.cpp)
set_target_properties(fatkernel-cli PROPERTIES OUTPUT_NAME fatkernel)
target_link_libraries(fatkernel-cli PRIVATE fatkernel_report CLI11::CLI11 fmt::fmt)
# CLI11 takes several times as long to optimise as to compile, and the libraries do the work.
target_compile_options(fatkernel-cli PRIVATE -O0)
