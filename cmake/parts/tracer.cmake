# The tracer as a library for users' programs. Symbols are hidden unless tracer.h declares them, and
# only the libraries that it calls become its dependencies.
file(GLOB tracer_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tracer/*.c)
add_library(podprof-tracer SHARED ${tracer_sources})
target_link_libraries(podprof-tracer PRIVATE net)
target_link_options(podprof-tracer PRIVATE LINKER:--as-needed LINKER:--exclude-libs,ALL)
set_target_properties(podprof-tracer PROPERTIES VERSION ${PROJECT_VERSION}
                                                SOVERSION ${PROJECT_VERSION_MAJOR})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/tracer/podprof-tracer.pc.in podprof-tracer.pc @ONLY)

install(TARGETS podprof-tracer COMPONENT tracer)
install(FILES ${PROJECT_SOURCE_DIR}/tracer/tracer.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/podprof COMPONENT tracer)
install(FILES ${PROJECT_BINARY_DIR}/podprof-tracer.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT tracer)
