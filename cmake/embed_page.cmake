# Writes the HTML file PAGE to OUTPUT as the C string NAME, with its style sheets and its module in
# the place of their links. A page with a data element gives two strings instead, NAME_before_data
# and NAME_after_data.
cmake_minimum_required(VERSION 3.20)
file(READ ${PAGE} html)
cmake_path(GET PAGE PARENT_PATH folder)

# Appends a module to `script`, after those that it imports. They then share one scope, so their
# top-level names must differ, and an import cannot rename.
function(add_module path)
  if(path IN_LIST modules)
    return()
  endif()
  list(APPEND modules ${path})
  cmake_path(GET path PARENT_PATH home)
  file(READ ${path} text)
  while(text MATCHES "\nimport ({[^}]*} from )?\"([a-z_./]+)\";")
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 BASE_DIRECTORY ${home} NORMALIZE OUTPUT_VARIABLE imported)
    string(REPLACE "${CMAKE_MATCH_0}" "" text "${text}")
    add_module(${imported})
  endwhile()
  string(REPLACE "\nexport " "\n" text "${text}")
  set(script "${script}${text}" PARENT_SCOPE)
  set(modules ${modules} PARENT_SCOPE)
endfunction()

function(append_string name text)
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  file(APPEND ${OUTPUT} "const char ${name}[] = \"${escaped}\";\n")
endfunction()

while(html MATCHES "<link rel=\"stylesheet\" href=\"([a-z_/]+\\.css)\">")
  file(READ ${folder}/${CMAKE_MATCH_1} text)
  string(REPLACE "${CMAKE_MATCH_0}" "<style>\n${text}</style>" html "${html}")
endwhile()
if(NOT html MATCHES "<script type=\"module\" src=\"([a-z_/]+\\.js)\"></script>")
  message(FATAL_ERROR "${PAGE} links to no module")
endif()
add_module(${folder}/${CMAKE_MATCH_1})
string(REPLACE "${CMAKE_MATCH_0}" "<script type=\"module\">\n${script}</script>" html "${html}")

file(WRITE ${OUTPUT} "")
if(html MATCHES "^(.*<script id=\"data\" type=\"application/json\">)(.*)$")
  append_string(${NAME}_before_data "${CMAKE_MATCH_1}")
  append_string(${NAME}_after_data "${CMAKE_MATCH_2}")
else()
  append_string(${NAME} "${html}")
endif()
