# Each NAME_fuzzer.cpp is the program NAME-fuzzer. Without HOLDFAST_FUZZ they are only linted.
add_library(holdfast_fuzz_support OBJECT EXCLUDE_FROM_ALL fuzzer.cpp keyspace_checks.cpp
  lease_checks.cpp request_examples.cpp strict_resp.cpp)
target_link_libraries(holdfast_fuzz_support PUBLIC holdfast_test_support)
target_precompile_headers(holdfast_fuzz_support REUSE_FROM holdfast_test_support)

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzzer.cpp)
foreach(source IN LISTS sources)
  string(REPLACE _fuzzer.cpp -fuzzer program ${source})
  add_executable(${program} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${program} PRIVATE holdfast_fuzz_support)
  target_precompile_headers(${program} REUSE_FROM holdfast_test_support)
  target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${program})
endforeach()

if(HOLDFAST_FUZZ)
  foreach(layer protocol base keyspace types journal pubsub store persistence acl dispatch commands
                script net_core)
    target_compile_options(holdfast_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  set_target_properties(fuzzers PROPERTIES EXCLUDE_FROM_ALL OFF)
  add_test(NAME fuzzers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh ${PROJECT_BINARY_DIR} 10 -seed=1)
  set_tests_properties(fuzzers PROPERTIES LABELS fuzz TIMEOUT 300)
endif()
