# The Python agent becomes strings in the program, so that a job's environment needs nothing installed.
file(GLOB_RECURSE agent_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/agent/*.py)
set(kineto_config ${PROJECT_SOURCE_DIR}/deploy/share/podprof/kineto.conf)
set(agent_source ${PROJECT_BINARY_DIR}/generated/agent_files.c)
add_custom_command(
  OUTPUT ${agent_source}
  COMMAND ${CMAKE_COMMAND} -DAGENT=${PROJECT_SOURCE_DIR}/python/agent -DOUTPUT=${agent_source}
          -DKINETO_CONFIG=${kineto_config} -P ${PROJECT_SOURCE_DIR}/cmake/embed_agent.cmake
  DEPENDS ${agent_sources} ${kineto_config} ${PROJECT_SOURCE_DIR}/cmake/embed_agent.cmake)
target_sources(podprof PRIVATE ${agent_source})
