# Process helpers for the tests and the benchmark. Either can be built without the other, so both
# include this file. The library does not depend on GoogleTest.
include_guard(GLOBAL)
add_library(holdfast_process_support STATIC ${CMAKE_CURRENT_LIST_DIR}/process.cpp)
target_link_libraries(holdfast_process_support PUBLIC holdfast_base)
