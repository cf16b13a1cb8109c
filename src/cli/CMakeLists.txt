file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "(_test|/main)\\.cpp$")
add_library(warplens_cli STATIC ${sources})
target_link_libraries(warplens_cli PUBLIC warplens_trace_read warplens_analysis warplens_rewrite warplens_query
                                          warplens_validate warplens_race warplens_report_read warplens_ai
                                          warplens_debugger warplens_campaign warplens_exports nlohmann_json::nlohmann_json)
target_link_libraries(warplens_cli PRIVATE CLI11::CLI11)

add_executable(warplens main.cpp)
target_link_libraries(warplens PRIVATE warplens_cli)
# An installed copy needs only glibc from its host; simdjson is bundled in lib/warplens.
target_link_options(warplens PRIVATE -static-libstdc++ -static-libgcc)
# CMake would pad a separate build RPATH with empty entries, which mean the current directory.
set_target_properties(warplens PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/warplens"
                                          BUILD_WITH_INSTALL_RPATH ON)

# The program prints its own completions, so a cross build has none.
function(warplens_completion shell folder name)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/completion.${shell})
  add_custom_command(TARGET warplens POST_BUILD COMMAND warplens completion ${shell} > ${script}
                     BYPRODUCTS ${script} VERBATIM)
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name} COMPONENT product)
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  warplens_completion(bash bash-completion/completions warplens)
  warplens_completion(zsh zsh/site-functions _warplens)
  warplens_completion(fish fish/vendor_completions.d warplens.fish)
endif()

warplens_tests(cli)
if(TARGET cli_test)
  add_dependencies(cli_test warplens warplens_injection)
endif()
