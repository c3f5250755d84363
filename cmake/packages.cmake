# `cpack` makes a tarball and a .deb of what install.cmake installs.
set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME fatkernel-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The fatkernel authors" CACHE STRING "The maintainer of the .deb")
set(CPACK_PACKAGE_DESCRIPTION
  "Runs a mix of kernels on one stream, on many, as a graph and fused, checks the
outputs, times them and hands back the fastest way. It needs the CUDA 13 toolkit.")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR "") # `git archive` does that.

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libfmt-dev")
# Many toolkits are not installed by apt, so none is required.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS cuda-toolkit-13-0)
include(CPack)
