# What `cmake --install` puts where. Whatever was configured is installed, less the extras and tests.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fatkernel)
set(folders_of_includes INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

install(DIRECTORY include/fatkernel TYPE INCLUDE PATTERN graph.hpp EXCLUDE)
install(TARGETS fatkernel_dispatch EXPORT dispatch ${folders_of_includes})
install(EXPORT dispatch NAMESPACE fatkernel:: DESTINATION ${package_dir})
install(FILES LICENSE TYPE DOC)

if(TARGET fatkernel_library)
  install(FILES include/fatkernel/graph.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fatkernel)
  install(TARGETS fatkernel_library EXPORT library ${folders_of_includes})
  install(EXPORT library NAMESPACE fatkernel:: DESTINATION ${package_dir})
  install(FILES cmake/embed_ptx.cmake cmake/embedded_ptx.cu.in cmake/keep_ptx.sh
                cmake/nvjitlink.cmake cmake/write_embedded_ptx.cmake DESTINATION ${package_dir})
endif()

if(TARGET fatkernel-cli)
  # A toolkit's libraries are seldom on the loader's path. The toolkit of this build is tried first.
  cmake_path(GET FATKERNEL_NVJITLINK PARENT_PATH toolkit_libraries)
  set_target_properties(fatkernel-cli fatkernel-bench PROPERTIES
    INSTALL_RPATH "${toolkit_libraries};/usr/local/cuda/lib64;${CMAKE_INSTALL_RPATH}")
  install(TARGETS fatkernel-cli fatkernel-bench)
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
  install(DIRECTORY docs examples results TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
endif()

if(TARGET fatkernel_recorder)
  cmake_path(GET FATKERNEL_CUPTI PARENT_PATH cupti_libraries)
  set_target_properties(fatkernel_recorder PROPERTIES INSTALL_RPATH
    "${cupti_libraries};/usr/local/cuda/lib64;/usr/local/cuda/extras/CUPTI/lib64")
  install(TARGETS fatkernel_recorder DESTINATION ${CMAKE_INSTALL_LIBDIR}/fatkernel)
endif()

configure_file(cmake/fatkernel-config.cmake.in package/fatkernel-config.cmake @ONLY)
# Every later version keeps the interface; see docs/compatibility.md.
write_basic_package_version_file(package/fatkernel-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
