# fatkernel_embed(TARGET FILE...) lets TARGET's sources use text files as string literals:
#   constexpr std::string_view text =
#   #include "FILE.inc"
#   ;
# FILE is relative to the calling folder, and is included by its path from the project's root.
function(fatkernel_embed target)
  foreach(name IN LISTS ARGN)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    file(READ ${source} text)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${path}.inc
      CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
