add_library(fatkernel_ptx_finder STATIC
  binary_code.cpp cuobjdump.cpp elf_file.cpp embedded_ptx.cpp own_binaries.cpp ptx_finder.cpp
  ptx_match.cpp ptx_outline.cpp same_code.cpp)
target_link_libraries(fatkernel_ptx_finder PUBLIC fatkernel_fuse PRIVATE fmt::fmt)
target_compile_options(fatkernel_ptx_finder PRIVATE -O1)
