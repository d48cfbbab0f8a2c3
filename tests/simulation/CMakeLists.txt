# The simulation is single-threaded, so ThreadSanitizer cannot find anything in it.
if(HOLDFAST_SANITIZE STREQUAL "thread")
  return()
endif()

# Coverage depends on the number of seeds, so unlike the other tests this is optimized, including
# the support sources.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(holdfast-simulate ${sources} ../support/reply.cpp ../support/simulated_disk.cpp
  ../support/simulated_machine.cpp)
target_compile_options(holdfast-simulate PRIVATE $<$<CONFIG:Release>:-O2>)
target_link_libraries(holdfast-simulate PRIVATE holdfast_net_core)

add_test(NAME simulation COMMAND holdfast-simulate 1 $<IF:$<CONFIG:Release>,2500,300>)
set_tests_properties(simulation PROPERTIES LABELS simulation TIMEOUT 400)
