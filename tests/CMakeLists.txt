pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC merge worker collector demo PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

# G_SLICE shows GLib's allocations to the sanitizers.
set(test_environment G_SLICE=always-malloc G_DEBUG=fatal-criticals PYTHONDONTWRITEBYTECODE=1
                     PODPROF=$<TARGET_FILE:podprof>)

function(add_suite name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${test_environment}" TIMEOUT 300)
endfunction()

# FOLDER/NAME_test.c is a cmocka suite; any other C file is a program that tests or benchmarks run.
file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c)
list(FILTER programs EXCLUDE REGEX "^(support|fuzz)/")
foreach(source ${programs})
  string(REGEX REPLACE "(.*)/(.*)\\.c$" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(name MATCHES "_test$")
    add_suite(${name} ${name})
  endif()
endforeach()
# This one is users' code: it sees the tracer's header under its installed name.
target_include_directories(compat_tracer_user PRIVATE ${PROJECT_BINARY_DIR}/include)

add_library(stall MODULE support/preload/stall.c)
set_target_properties(stall PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# It is also loaded into programs that have no sanitizer.
set_target_properties(stall PROPERTIES LINK_OPTIONS "")
target_compile_options(stall PRIVATE -fno-sanitize=all)

file(GLOB scripts CONFIGURE_DEPENDS e2e/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_suite(e2e_${name} /usr/bin/python3 -m pytest -rs ${script})
endforeach()
