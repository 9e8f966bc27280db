find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
find_path(RAPIDCHECK_INCLUDE_DIR rapidcheck.h REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(engine_tests ${test_sources})
set_target_properties(engine_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 3)
target_include_directories(engine_tests SYSTEM PRIVATE ${RAPIDCHECK_INCLUDE_DIR})
target_link_libraries(engine_tests PRIVATE automerge GTest::gtest_main ${RAPIDCHECK_LIBRARY})
