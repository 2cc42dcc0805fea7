# The report's HTML, CSS and JavaScript become two C strings, between which its data goes.
file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/merge/report/page/*)
set(page_source ${PROJECT_BINARY_DIR}/generated/report_page.c)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/merge/report/page -DOUTPUT=${page_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
  DEPENDS ${page_files} ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
target_sources(merge PRIVATE ${page_source})
