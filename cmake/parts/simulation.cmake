# The fuzzer of the control protocol runs the simulated pod.
if(TARGET control_fuzz)
  file(GLOB simulation_sources CONFIGURE_DEPENDS tests/support/sim*.c)
  target_sources(control_fuzz PRIVATE ${simulation_sources})
endif()
