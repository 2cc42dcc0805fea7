# Every generated source, so that linters can run without a full build.
add_custom_target(generated)

# A layer is a static library of all the C files below the folder of its name.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Adds protobuf-c's code for proto/*.proto to a layer, included as "proto/NAME.pb-c.h".
function(compile_schemas layer)
  find_program(PROTOC_C protoc-c REQUIRED)
  file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} proto/*.proto)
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
