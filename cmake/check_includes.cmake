# Fails if a file below ROOT includes a header that its folder may not use.
#   cmake -DROOT=DIR -P check_includes.cmake
cmake_minimum_required(VERSION 3.20)

# FOLDER: what it may include beside its own headers. The first folder that holds a file counts.
# The two cores are pure logic: of net/ they see only messages and clock arithmetic.
set(rules
    "common/:"
    "proto/: common/"
    "net/: proto/ common/"
    "merge/: proto/ common/"
    "web/: merge/ net/ proto/ common/"
    "worker/core/: net/control/ net/clock.h proto/ common/"
    "worker/: net/ proto/ common/"
    "collector/core/: net/control/ net/clock.h proto/ common/"
    "collector/: net/ proto/ common/"
    "tracer/: net/ proto/ common/"
    "demo/: tracer/ net/ proto/ common/")

set(checked "")
foreach(rule ${rules})
  string(REGEX MATCHALL "[^: ]+" allowed ${rule})
  list(GET allowed 0 folder)
  list(JOIN allowed "|" pattern)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}*.[ch])
  list(REMOVE_ITEM files ${checked})
  list(APPEND checked ${files})
  foreach(file ${files})
    file(STRINGS ${ROOT}/${file} lines REGEX "^[ \t]*#[ \t]*include")
    foreach(line ${lines})
      string(REGEX MATCH "([\"<])([^\">]*)" unused "${line}")
      set(header ${CMAKE_MATCH_2})
      if(CMAKE_MATCH_1 STREQUAL "<" AND NOT EXISTS ${ROOT}/${header})
        continue()
      endif()
      if(NOT header MATCHES "^(${pattern})" OR header MATCHES "\\.\\./")
        list(JOIN allowed " " listed)
        message(SEND_ERROR "${file} includes ${header}, but ${folder} may include only: ${listed}")
      endif()
    endforeach()
  endforeach()
endforeach()
