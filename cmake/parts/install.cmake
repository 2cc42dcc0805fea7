# What is installed beside the program and the tracer, and the packages that hold it all.
set(deploy ${PROJECT_SOURCE_DIR}/deploy)

add_custom_command(OUTPUT podprof.1 DEPENDS podprof ${deploy}/install/manual VERBATIM
                   COMMAND ${deploy}/install/manual $<TARGET_FILE:podprof> podprof.1)
add_custom_target(manual ALL DEPENDS podprof.1)
install(FILES ${PROJECT_BINARY_DIR}/podprof.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${deploy}/install/completion.bash RENAME podprof
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${deploy}/example/train.c ${deploy}/systemd/podprof.env ${deploy}/share/podprof/kineto.conf
              ${deploy}/share/podprof/alerts.yml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/podprof)

install(PROGRAMS ${deploy}/slurm/podprof-slurm-run ${deploy}/slurm/podprof-slurm-merge TYPE BIN)
install(PROGRAMS ${deploy}/slurm/slurm-hook DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/podprof)

# systemd looks in lib/ whatever the architecture's library directory is.
set(units lib/systemd/system)
install(FILES ${deploy}/systemd/podprof-collector.service ${deploy}/systemd/podprof-worker.service
        DESTINATION ${units})
install(FILES ${deploy}/systemd/podprof-worker.service DESTINATION ${units}
        RENAME podprof-worker@.service)
install(FILES ${deploy}/systemd/job.conf DESTINATION ${units}/podprof-worker@.service.d)
install(FILES ${deploy}/systemd/sysusers.conf DESTINATION lib/sysusers.d RENAME podprof.conf)
install(FILES ${deploy}/systemd/tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME podprof.conf)

# The example is users' code: it sees the tracer's header under its installed name.
configure_file(${PROJECT_SOURCE_DIR}/tracer/tracer.h include/podprof/tracer.h COPYONLY)
add_executable(podprof-example ${deploy}/example/train.c)
target_include_directories(podprof-example PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(podprof-example PRIVATE podprof-tracer)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The podprof maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for training jobs that run on many hosts")
set(CPACK_PACKAGE_DESCRIPTION "Captures every host of a JAX, TensorFlow or PyTorch job at one
instant, and says what slows the job, on which host and by how much.")
set(CPACK_PACKAGE_FILE_NAME podprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${deploy}/install/postinst ${deploy}/install/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
