# The extension of the Python package. `pip install .` builds it into a wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(fatkernel_python NB_SUPPRESS_WARNINGS)
target_compile_options(nanobind-static PRIVATE -w) # Our warnings are for our code.
fatkernel_sources(fatkernel_python native/*.cpp)
target_include_directories(fatkernel_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fatkernel_python PRIVATE fatkernel::fatkernel)
# PyTorch and CuPy bring their own CUDA runtime and fmt, which ours must not stand in for.
target_link_options(fatkernel_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(fatkernel_python PROPERTIES
  OUTPUT_NAME _native
  INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib) # Where pip puts nvJitLink.

if(SKBUILD)
  install(TARGETS fatkernel_python LIBRARY DESTINATION fatkernel)
endif()
