cmake_minimum_required(VERSION 4.4)
project(holdfast VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "A lock-lease server that speaks the Redis protocol")

# Clang builds the fuzzers and the sanitized tests, against GCC 16's standard library.
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16
        OR CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
           AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "Holdfast needs GCC 16 or Clang 22, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}; set CXX")
endif()

option(HOLDFAST_TESTS "Build the tests" OFF)
option(HOLDFAST_FUZZ "Build the fuzzers with the tests, which requires Clang" OFF)
option(HOLDFAST_BENCH "Build the benchmark" OFF)
set(HOLDFAST_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Compiling a target's files together parses the large library headers once, not once for each.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# These are parsed only once for the server and once for the tests.
set(HOLDFAST_PRECOMPILED_HEADERS
    <algorithm> <atomic> <chrono> <condition_variable> <deque> <expected> <filesystem> <format>
    <functional> <list> <map> <memory_resource> <mutex> <random> <ranges> <set> <shared_mutex>
    <thread> <unordered_map> <variant> <boost/intrusive/set.hpp>
    <boost/unordered/unordered_flat_map.hpp>)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(HOLDFAST_SANITIZE)
  add_compile_options(-fsanitize=${HOLDFAST_SANITIZE} -fno-sanitize-recover=all -Og -g1)
  # The vptr check opens a pipe, which gives false reports in the test that exhausts descriptors.
  add_compile_options(-fno-sanitize=vptr)
  # xxHash forces inlining that fails at -Og.
  add_compile_definitions(XXH_NO_INLINE_HINTS=1)
  add_link_options(-fsanitize=${HOLDFAST_SANITIZE})
endif()
if(HOLDFAST_SANITIZE STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Asio has fences, which ThreadSanitizer ignores. That cannot hide a race.
  add_compile_options(-Wno-tsan)
endif()
# A request crosses every layer through many small calls, so inlining across them matters.
if(CMAKE_BUILD_TYPE STREQUAL "Release" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
  add_compile_options(--param=max-inline-insns-auto=120 --param=max-inline-insns-single=300)
  if(HOLDFAST_TESTS)
    # Lets the tests link the layers without repeating the link-time optimization.
    add_compile_options(-ffat-lto-objects)
  endif()
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CLI11 REQUIRED)
# server/CMakeLists.txt explains why every library that uses the C++ runtime is linked statically.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)

add_subdirectory(server)
if(HOLDFAST_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(HOLDFAST_BENCH)
  add_subdirectory(bench)
endif()
