# Embeds the status page in holdfast_http. Each file is read into a variable named after it.
block()
  file(GLOB files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/page/*)
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ ${file} ${name})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/page.cpp.in ${source} @ONLY)
  target_sources(holdfast_http PRIVATE ${source})
  # Excluded from the unity build, so that a change to the page does not recompile Beast.
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endblock()
