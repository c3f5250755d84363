# What both programs share: flags, the terminal, exit codes and writing results.
add_library(fatkernel_frontend STATIC)
fatkernel_sources(fatkernel_frontend *.cpp)
# CLI11 takes several times as long to optimise as to compile, and all of this runs once.
target_compile_options(fatkernel_frontend PRIVATE -O0)
target_link_libraries(fatkernel_frontend
  PUBLIC fatkernel_measure fatkernel_report fmt::fmt PRIVATE fatkernel_diagnose CLI11::CLI11)
