# An ordinary build only compiles the fuzzers. scripts/fuzz.sh links and runs them.
function(warplens_fuzzer name library)
  if(WARPLENS_FUZZ)
    add_executable(${name}_fuzzer ${name}_fuzzer.cpp)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${name}_fuzzer.cpp)
  endif()
  target_link_libraries(${name}_fuzzer PRIVATE ${library})
endfunction()

warplens_fuzzer(sass warplens_rewrite)
warplens_fuzzer(cubin warplens_rewrite)
warplens_fuzzer(wlt warplens_trace_read)
