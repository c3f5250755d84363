# Writes OUTPUT, a source that holds the files of keep_ptx.sh named in BUNDLES.
set(INCLUDES "")
foreach(bundle IN LISTS BUNDLES)
  # A compiler cache sees only the source, so that must change with the file.
  file(SHA1 "${bundle}" hash)
  string(APPEND INCLUDES "  .incbin \"${bundle}\" /* ${hash} */\n")
endforeach()
file(READ "${CMAKE_CURRENT_LIST_DIR}/embedded_ptx.cu.in" template)
string(CONFIGURE "${template}" text @ONLY)
file(WRITE "${OUTPUT}" "${text}")
