# The Python tests here drive Chromium, so .ci/run runs them and `make test` does not.
add_executable(page_tests page_test.cpp timeline_data_test.cpp tracks_test.cpp
  ../support/scratch_folder.cpp)
target_link_libraries(page_tests PRIVATE
  fatkernel_page fmt::fmt nlohmann_json::nlohmann_json GTest::gmock GTest::gtest_main)
target_compile_definitions(page_tests PRIVATE
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
gtest_discover_tests(page_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS host TIMEOUT 120)
