# Each page, with its styles and scripts, becomes C strings in the layer that writes or serves it.
file(GLOB_RECURSE page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/page/*)

function(embed_page layer name)
  set(source ${PROJECT_BINARY_DIR}/generated/${name}_page.c)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/web/page/${name}.html -DNAME=${name}_page
            -DOUTPUT=${source} -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake
    DEPENDS ${page_files} ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
  target_sources(${layer} PRIVATE ${source})
endfunction()

embed_page(merge report)
embed_page(web run)
embed_page(web runs)
