# Writes PAGE/index.html to OUTPUT as C: the text before the data element's content, and the text
# after it. The style sheets and scripts that the page links to are put in the place of their links.
cmake_minimum_required(VERSION 3.20)
file(READ ${PAGE}/index.html html)

function(inline_links pattern element)
  while(html MATCHES "${pattern}")
    file(READ ${PAGE}/${CMAKE_MATCH_1} text)
    string(REPLACE "${CMAKE_MATCH_0}" "<${element}>\n${text}</${element}>" html "${html}")
  endwhile()
  set(html "${html}" PARENT_SCOPE)
endfunction()

function(append_string name text)
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  file(APPEND ${OUTPUT} "const char ${name}[] = \"${escaped}\";\n")
endfunction()

inline_links("<link rel=\"stylesheet\" href=\"([a-z_]+\\.css)\">" style)
inline_links("<script src=\"([a-z_]+\\.js)\"></script>" script)
if(NOT html MATCHES "^(.*<script id=\"data\" type=\"application/json\">)(.*)$")
  message(FATAL_ERROR "${PAGE}/index.html has no data element")
endif()
file(WRITE ${OUTPUT} "")
append_string(report_page_before_data "${CMAKE_MATCH_1}")
append_string(report_page_after_data "${CMAKE_MATCH_2}")
