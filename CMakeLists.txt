cmake_minimum_required(VERSION 3.20)
project(podprof VERSION 0.1.0 LANGUAGES C)

option(PODPROF_TESTS "Build the tests and benchmarks" OFF)
option(PODPROF_SANITIZE "Build with ASan and UBSan" OFF)
option(PODPROF_WERROR "Treat warnings as errors" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1 -fno-semantic-interposition")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE PODPROF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra $<$<BOOL:${PODPROF_WERROR}>:-Werror> -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wno-missing-field-initializers)
# Times come from files: absurd ones may give absurd sums, but never undefined behaviour.
add_compile_options(-fwrapv)
# So aarch64 computes the same numbers as x86-64.
add_compile_options(-ffp-contract=off -fsigned-char)
if(PODPROF_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
include(cmake/layers.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(BASE REQUIRED IMPORTED_TARGET glib-2.0 libprotobuf-c libxxhash libzstd jansson)
pkg_check_modules(NET REQUIRED IMPORTED_TARGET libzmq libevent libnghttp2)
# CMake files an -isystem of libzmq's, which zmq.h does not need, differently on its second run. That
# would rebuild everything.
set_target_properties(PkgConfig::NET PROPERTIES INTERFACE_COMPILE_OPTIONS "")
list(FILTER NET_INCLUDE_DIRS EXCLUDE REGEX krb5)
set_target_properties(PkgConfig::NET PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${NET_INCLUDE_DIRS}")

add_layer(common PkgConfig::BASE Threads::Threads m)
add_layer(proto common)
compile_schemas(proto)
add_layer(net proto PkgConfig::NET)
add_layer(merge proto)
add_layer(web merge net)
add_layer(worker net)
add_layer(collector net)
add_layer(tracer net)
add_layer(demo tracer)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(podprof ${cli_sources})
target_link_libraries(podprof PRIVATE merge web worker collector demo)
check_includes(podprof)
install(TARGETS podprof)

# Parts with build rules of their own.
file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part ${parts})
  include(${part})
endforeach()

if(PODPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
