# What both programs share: flags, the terminal, exit codes and writing results.
add_library(fatkernel_frontend STATIC
  console.cpp flags.cpp requests.cpp results.cpp)
# CLI11 takes several times as long to optimise as to compile, and runs once.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(fatkernel_frontend
  PUBLIC fatkernel_measure fatkernel_report fmt::fmt PRIVATE fatkernel_diagnose CLI11::CLI11)
