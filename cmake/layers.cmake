# Every generated source, so that linters can run without a full build.
add_custom_target(generated)

# A layer is a static library of all the C files below the folder of its name.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${name}/*.h)
  set_property(GLOBAL APPEND PROPERTY layer_files ${sources} ${headers})
endfunction()

# Makes `target` fail to build if a layer includes what check_includes.cmake forbids.
function(check_includes target)
  get_property(files GLOBAL PROPERTY layer_files)
  set(script ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
  add_custom_command(
    OUTPUT includes.checked
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked
    DEPENDS ${files} ${script})
  target_sources(${target} PRIVATE includes.checked)
endfunction()

# Adds protobuf-c's code for proto/FOLDER/NAME.proto to a layer, as "proto/FOLDER/NAME.pb-c.h".
function(compile_schemas layer)
  find_program(PROTOC_C protoc-c REQUIRED)
  file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/*/*.proto)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  foreach(schema ${schemas})
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${out}/${schema})
    add_custom_command(
      OUTPUT ${stem}.c ${stem}.h
      COMMAND ${PROTOC_C} -I${PROJECT_SOURCE_DIR} --c_out=${out} ${PROJECT_SOURCE_DIR}/${schema}
      DEPENDS ${schema})
    list(APPEND outputs ${stem}.c ${stem}.h)
  endforeach()
  add_custom_target(schemas DEPENDS ${outputs})
  add_dependencies(generated schemas)
  add_dependencies(${layer} schemas)
  target_sources(${layer} PRIVATE ${outputs})
  target_include_directories(${layer} SYSTEM PUBLIC ${out})
endfunction()
