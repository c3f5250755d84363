# The verbs' work, so that the tests can link it.
add_library(fatkernel_verbs STATIC)
fatkernel_sources(fatkernel_verbs *.cpp EXCEPT init.cpp main.cpp)
target_link_libraries(fatkernel_verbs
  PUBLIC fatkernel_export fatkernel_frontend fatkernel_recording
  PRIVATE ${CMAKE_DL_LIBS} fatkernel_html nlohmann_json::nlohmann_json)
target_compile_options(fatkernel_verbs PRIVATE ${cool})
# Where the recorder is installed, from where the command is.
include(GNUInstallDirs)
file(RELATIVE_PATH recorder_folder
  ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/fatkernel)
target_compile_definitions(fatkernel_verbs PRIVATE FATKERNEL_RECORDER_FOLDER="${recorder_folder}")

add_executable(fatkernel-cli)
fatkernel_sources(fatkernel-cli init.cpp main.cpp)
set_target_properties(fatkernel-cli PROPERTIES OUTPUT_NAME fatkernel)
target_link_libraries(fatkernel-cli PRIVATE fatkernel_verbs CLI11::CLI11)
# CLI11 takes several times as long to optimise as to compile, and the libraries do the work.
target_compile_options(fatkernel-cli PRIVATE -O0)
