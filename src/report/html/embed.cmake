# Joins this folder's files into one page, as a string literal that html.cpp includes. Done while
# configuring, so that clang-tidy needs no build.
function(warplens_embed_page target)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  set(scripts elements.js code.js diagram.js timeline.js hang.js findings.js page.js)
  set(script "")
  foreach(name ${scripts})
    file(READ ${folder}/${name} text)
    string(APPEND script "${text}\n")
  endforeach()
  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  string(CONFIGURE "${page}" page @ONLY)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(CONFIGURE OUTPUT ${generated}/html_page.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
  set_source_files_properties(html.cpp TARGET_DIRECTORY ${target}
                              PROPERTIES INCLUDE_DIRECTORIES ${generated})

  set(inputs page.html page.css ${scripts})
  list(TRANSFORM inputs PREPEND ${folder}/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
endfunction()
