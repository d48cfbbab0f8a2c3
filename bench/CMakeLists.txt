find_package(OpenSSL REQUIRED)
find_library(NGHTTP2_LIBRARY nghttp2 REQUIRED)
include(${PROJECT_SOURCE_DIR}/tests/support/process.cmake)
file(GLOB sources CONFIGURE_DEPENDS *.cpp isolation/*.cpp scenarios/*.cpp)
add_executable(holdfast-bench ${sources})
target_link_libraries(holdfast-bench PRIVATE holdfast_process_support CLI11::CLI11 OpenSSL::SSL
                      ${NGHTTP2_LIBRARY})
