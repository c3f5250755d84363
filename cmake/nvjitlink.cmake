# Defines fatkernel::nvJitLink if the toolkit has it. CMake has a target of its own only from 3.26.
find_library(FATKERNEL_NVJITLINK nvJitLink HINTS ${CUDAToolkit_LIBRARY_DIR})
if(FATKERNEL_NVJITLINK AND NOT TARGET fatkernel::nvJitLink)
  add_library(fatkernel::nvJitLink SHARED IMPORTED)
  set_property(TARGET fatkernel::nvJitLink PROPERTY IMPORTED_LOCATION ${FATKERNEL_NVJITLINK})
endif()
