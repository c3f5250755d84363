find_path(FATKERNEL_CUPTI_HEADERS cupti.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
find_library(FATKERNEL_CUPTI cupti HINTS ${CUDAToolkit_LIBRARY_DIR} ${CUDAToolkit_BIN_DIR}/..
  ${CUDAToolkit_BIN_DIR}/../extras/CUPTI PATH_SUFFIXES lib64 lib)
if(NOT FATKERNEL_CUPTI_HEADERS OR NOT FATKERNEL_CUPTI)
  message(WARNING "`fatkernel record` is left out: it needs the toolkit's CUPTI (cuda-cupti-dev)")
  return()
endif()

# The driver loads this into the program that `fatkernel record` runs. That program may have another
# C++ library or another fmt, so this one is built with its own and exports neither.
add_library(fatkernel_recorder MODULE)
set(harness ${PROJECT_SOURCE_DIR}/harness)
fatkernel_sources(fatkernel_recorder *.cpp ${harness}/record/*.cpp ${harness}/model/element.cpp
  ${harness}/model/mix.cpp ${harness}/store/elf_file.cpp ${harness}/store/files.cpp
  ${harness}/store/signals.cpp ${harness}/support/text.cpp)
set_target_properties(fatkernel_recorder PROPERTIES OUTPUT_NAME fatkernel-recorder
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(fatkernel-cli fatkernel_recorder)
target_compile_options(fatkernel_recorder PRIVATE ${cool})
target_include_directories(fatkernel_recorder PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(fatkernel_recorder SYSTEM PRIVATE
  ${FATKERNEL_CUPTI_HEADERS} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(fatkernel_recorder PRIVATE
  fmt::fmt-header-only ${FATKERNEL_CUPTI} ${CMAKE_DL_LIBS} Threads::Threads)
target_link_options(fatkernel_recorder PRIVATE -static-libstdc++ LINKER:-z,defs LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
