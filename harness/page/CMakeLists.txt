add_library(fatkernel_page STATIC page.cpp page_data.cpp timeline_data.cpp tracks.cpp)
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} assets/*)
fatkernel_embed(fatkernel_page ${assets})
target_link_libraries(fatkernel_page
  PUBLIC fatkernel_report PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
set_source_files_properties(page_data.cpp PROPERTIES COMPILE_OPTIONS -O1) # It builds faster so.
