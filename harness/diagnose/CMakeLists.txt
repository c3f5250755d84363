add_library(fatkernel_diagnose STATIC
  blame.cpp diagnosis.cpp evidence.cpp facts_json.cpp moments.cpp progress.cpp room_wording.cpp
  run_facts.cpp schedule.cpp)
target_link_libraries(fatkernel_diagnose
  PUBLIC fatkernel_plan PRIVATE fatkernel_report fmt::fmt nlohmann_json::nlohmann_json)
set_source_files_properties(evidence.cpp facts_json.cpp room_wording.cpp
  PROPERTIES COMPILE_OPTIONS -O1)
