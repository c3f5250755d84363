# The raw traces of the diagnosis study. `make record` leaves a new copy in build/diagnosis.tar.xz.
set(recording ${CMAKE_CURRENT_SOURCE_DIR}/recorded_h100.tar.xz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recording})
file(ARCHIVE_EXTRACT INPUT ${recording} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/recorded)

target_sources(host_tests PRIVATE findings_json_test.cpp recorded_test.cpp rules_test.cpp)
target_link_libraries(host_tests PRIVATE fatkernel_diagnose)
target_sources(gpu_tests PRIVATE diagnosis_gpu_test.cpp)
