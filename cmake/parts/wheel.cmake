# What a wheel holds. scikit-build-core defines SKBUILD and the folders, and installs this component.

# Every build defines this, so that the linters know how to compile it.
add_library(newer-glibc OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/deploy/wheel/newer_glibc.c)
target_link_libraries(newer-glibc PRIVATE PkgConfig::NET)
if(NOT SKBUILD)
  return()
endif()

set(deploy ${PROJECT_SOURCE_DIR}/deploy)
set(share ${SKBUILD_DATA_DIR}/share)
install(TARGETS podprof DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(PROGRAMS ${deploy}/slurm/podprof-slurm-run ${deploy}/slurm/podprof-slurm-merge
        DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
install(FILES ${deploy}/share/podprof/kineto.conf DESTINATION ${share}/podprof COMPONENT wheel)
install(FILES ${deploy}/install/completion.bash RENAME podprof
        DESTINATION ${share}/bash-completion/completions COMPONENT wheel)

set(PODPROF_STATIC_LIBRARIES "" CACHE PATH "A folder that deploy/wheel/libraries has filled")
if(PODPROF_STATIC_LIBRARIES)
  target_link_libraries(podprof PRIVATE newer-glibc)
  # What the static libraries need in turn, which must come after them.
  string(APPEND CMAKE_C_STANDARD_LIBRARIES
         " -L${PODPROF_STATIC_LIBRARIES}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}"
         " -lbrotlicommon -lsodium -lpcre2-8 -l:libstdc++.a -lm -ldl -lrt -pthread")
  target_link_options(podprof PRIVATE -static-libgcc LINKER:--gc-sections LINKER:-z,relro,-z,now)
  # conda's compilers add their own lib/, which is no place to search on a user's machine.
  add_custom_command(TARGET podprof POST_BUILD
                     COMMAND $ENV{WHEEL_TOOLS}/bin/patchelf --remove-rpath $<TARGET_FILE:podprof>)
  install(DIRECTORY ${PODPROF_STATIC_LIBRARIES}/licenses/
          DESTINATION ${SKBUILD_METADATA_DIR}/licenses/libraries COMPONENT wheel)
endif()
