find_package(GTest REQUIRED)
find_library(HIREDIS_LIBRARY hiredis REQUIRED)
include(GoogleTest)

# The tests link the server's optimized code, but optimizing their own would only slow the build.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
add_compile_options(-O0 -fno-lto)
add_link_options(-fno-lto)
if(HOLDFAST_SANITIZE)
  add_compile_definitions(HOLDFAST_SANITIZED)
endif()

add_library(holdfast-faults SHARED support/faults/disk_control.cpp support/faults/preload.cpp)
set_target_properties(holdfast-faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(holdfast-faults PRIVATE -fno-sanitize=all)
target_link_options(holdfast-faults PRIVATE -fno-sanitize=all)

include(support/process.cmake)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "/process\\.cpp$")
add_library(holdfast_test_support STATIC ${support_sources})
target_link_libraries(holdfast_test_support PUBLIC
  holdfast_net_core holdfast_process_support GTest::gmock_main ${HIREDIS_LIBRARY})
target_compile_definitions(holdfast_test_support PUBLIC
  HOLDFAST_BUILD_DIR="${PROJECT_BINARY_DIR}" HOLDFAST_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_precompile_headers(holdfast_test_support PRIVATE ${HOLDFAST_PRECOMPILED_HEADERS}
                          <gmock/gmock.h>)

# Each directory with *_test.cpp files is a suite. The last component of its path, NAME, gives the
# program NAME-tests and the label NAME.
file(GLOB suite_directories CONFIGURE_DEPENDS
     unit/*/*_test.cpp integration/*/*_test.cpp differential/*_test.cpp)
list(TRANSFORM suite_directories REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES suite_directories)
if(HOLDFAST_SANITIZE STREQUAL "thread")
  # The other suites are single-threaded.
  list(FILTER suite_directories INCLUDE REGEX "/integration/[^/]*$")
endif()
foreach(directory IN LISTS suite_directories)
  cmake_path(GET directory FILENAME suite)
  file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  add_executable(${suite}-tests ${sources})
  target_link_libraries(${suite}-tests PRIVATE holdfast_test_support)
  target_precompile_headers(${suite}-tests REUSE_FROM holdfast_test_support)
  if(TARGET holdfast_${suite})
    target_link_libraries(${suite}-tests PRIVATE holdfast_${suite})
  endif()
  gtest_discover_tests(${suite}-tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                       PROPERTIES LABELS ${suite} TIMEOUT 180)
endforeach()

add_subdirectory(fuzz)
add_subdirectory(simulation)

# Each script tests the real program from outside, and takes the build directory as its argument.
if(NOT HOLDFAST_SANITIZE)
  file(GLOB scripts CONFIGURE_DEPENDS integration/scripts/*_test.sh)
  foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    add_test(NAME ${name} COMMAND bash ${script} ${PROJECT_BINARY_DIR})
    set_tests_properties(${name} PROPERTIES LABELS scripts TIMEOUT 300)
  endforeach()
else()
  add_test(NAME cluster_roles COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/integration/cluster/run.sh
                                      ${PROJECT_BINARY_DIR} sanitized)
  set_tests_properties(cluster_roles PROPERTIES LABELS replication TIMEOUT 180)
endif()
