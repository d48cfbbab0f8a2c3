include(layers.cmake)

# server/net/core becomes the target holdfast_net_core, and so on. Each links to the previous layer.
foreach(layer IN LISTS HOLDFAST_LAYERS)
  string(REGEX REPLACE "^server/" "" name ${layer})
  string(MAKE_C_IDENTIFIER holdfast_${name} target)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${layer}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PUBLIC ${previous_target})
  set(previous_target ${target})
endforeach()
include(http/page.cmake)

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_path(LUAJIT_INCLUDE_DIR luajit.h PATH_SUFFIXES luajit-2.1 REQUIRED)
find_library(LUAJIT_LIBRARY libluajit-5.1.a REQUIRED)
find_library(SYSTEMD_LIBRARY systemd REQUIRED)

target_compile_definitions(holdfast_base PUBLIC HOLDFAST_VERSION="${PROJECT_VERSION}" XXH_INLINE_ALL)
target_include_directories(holdfast_base SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
# spdlog's own header-only target links the shared fmt library.
target_link_libraries(holdfast_base
  PUBLIC Boost::headers OpenSSL::Crypto Threads::Threads
  PRIVATE $<COMPILE_ONLY:spdlog::spdlog_header_only> fmt::fmt-header-only)
target_include_directories(holdfast_script SYSTEM PUBLIC ${LUAJIT_INCLUDE_DIR})
target_link_libraries(holdfast_script PRIVATE ${LUAJIT_LIBRARY} ${CMAKE_DL_LIBS})
target_link_libraries(holdfast_replication PUBLIC Boost::json OpenSSL::SSL)
target_link_libraries(holdfast_cli PUBLIC CLI11::CLI11 PRIVATE ${SYSTEMD_LIBRARY})
target_precompile_headers(holdfast_keyspace PRIVATE ${HOLDFAST_PRECOMPILED_HEADERS})
foreach(layer types journal pubsub store persistence acl dispatch commands script net_core)
  target_precompile_headers(holdfast_${layer} REUSE_FROM holdfast_keyspace)
endforeach()
foreach(layer replication net http cli)
  if(HOLDFAST_SANITIZE)
    # Optimizing Asio, Beast and CLI11 with a sanitizer's checks in them triples their compile time.
    target_compile_options(holdfast_${layer} PRIVATE -O0)
  else()
    target_precompile_headers(holdfast_${layer} REUSE_FROM holdfast_keyspace)
  endif()
endforeach()

add_executable(holdfast cli/main.cpp)
target_link_libraries(holdfast PRIVATE holdfast_cli)
if(NOT HOLDFAST_SANITIZE)
  # GCC 16's libstdc++ is newer than that of the distributions on which the program runs, so it is
  # linked statically. A shared library that uses the C++ runtime would load a second copy of it,
  # which is why Boost.JSON, LuaJIT and jemalloc are static too, and spdlog is header-only.
  find_library(JEMALLOC_LIBRARY libjemalloc_pic.a REQUIRED)
  target_link_libraries(holdfast PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${JEMALLOC_LIBRARY}>)
  target_link_options(holdfast PRIVATE -static-libstdc++ -static-libgcc)
endif()

add_subdirectory(packaging)
