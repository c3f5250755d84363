add_library(fatkernel_diagnose STATIC
  blame.cpp diagnosis.cpp evidence.cpp facts_json.cpp moments.cpp run_facts.cpp schedule.cpp)
target_link_libraries(fatkernel_diagnose
  PUBLIC fatkernel_plan PRIVATE fatkernel_report fmt::fmt nlohmann_json::nlohmann_json)
set_source_files_properties(evidence.cpp facts_json.cpp PROPERTIES COMPILE_OPTIONS -O1)
target_sources(fatkernel_measure PRIVATE ../measure/limits.cpp)
target_link_libraries(fatkernel_measure PRIVATE fatkernel_diagnose)
