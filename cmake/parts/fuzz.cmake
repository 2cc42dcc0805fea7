# A libFuzzer program for each tests/fuzz/NAME_fuzz.c. tests/fuzz/run configures this with clang.
option(PODPROF_FUZZ "Build the fuzzers; needs clang" OFF)

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*_fuzz.c)
set(fixtures FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
if(PODPROF_FUZZ)
  add_custom_target(fuzzers)
  foreach(source ${fuzz_sources})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    # Only the layers that it includes, as each costs build time.
    file(STRINGS ${source} layers REGEX "^#include \"(merge|worker|collector)/")
    list(TRANSFORM layers REPLACE "^#include \"([a-z]+)/.*" "\\1")
    list(REMOVE_DUPLICATES layers)
    # Whole, so that the table of tools is full.
    target_link_libraries(${name} PRIVATE -Wl,--whole-archive ${layers} -Wl,--no-whole-archive net)
    target_compile_definitions(${name} PRIVATE ${fixtures})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
  endforeach()
elseif(PODPROF_TESTS AND fuzz_sources)
  # Compiled with the tests, so that they keep up with the code and the linter knows their flags.
  add_library(fuzz_targets OBJECT ${fuzz_sources})
  target_link_libraries(fuzz_targets PRIVATE merge worker collector)
  target_compile_definitions(fuzz_targets PRIVATE ${fixtures})
endif()
