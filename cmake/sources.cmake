# fatkernel_sources(TARGET PATTERN... [EXCEPT FILE...]) gives TARGET the files that match, so a new
# file needs no line in any CMakeLists.txt.
#
# A target's C++ files are compiled together, since most of a file's time goes into the standard
# library's templates. Names that are private to a file must therefore be unique in the target.
# -DCMAKE_UNITY_BUILD=OFF compiles them apart, as clang-tidy and editors want.
function(fatkernel_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" EXCEPT)
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${arg_UNPARSED_ARGUMENTS})
  list(REMOVE_ITEM sources ${arg_EXCEPT} "")
  target_sources(${target} PRIVATE ${sources})
  if(NOT DEFINED CACHE{CMAKE_UNITY_BUILD})
    set_property(TARGET ${target} PROPERTY UNITY_BUILD ON)
  endif()
  set_property(TARGET ${target} PROPERTY UNITY_BUILD_BATCH_SIZE 0)

  # Each CUDA file is a module of its own, which the driver loads when it is first used.
  list(FILTER sources INCLUDE REGEX "\\.cu$")
  set_property(SOURCE ${sources} TARGET_DIRECTORY ${target} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
