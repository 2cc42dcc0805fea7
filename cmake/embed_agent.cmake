# Writes the Python files below AGENT, and KINETO_CONFIG, to OUTPUT as C: each one's name, then its
# text, and at last NULL.
cmake_minimum_required(VERSION 3.20)

function(append_file name path)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  file(APPEND ${OUTPUT} "\"${name}\", \"${escaped}\",\n")
endfunction()

file(WRITE ${OUTPUT} "const char *const agent_files[] = {\n")
file(GLOB_RECURSE names RELATIVE ${AGENT} ${AGENT}/*.py)
foreach(name ${names})
  append_file(${name} ${AGENT}/${name})
endforeach()
append_file(kineto.conf ${KINETO_CONFIG})
file(APPEND ${OUTPUT} "0};\n")
