warplens_library(runtime warplens_rewrite warplens_race warplens_report deps::zstd deps::xxhash
                 ${CMAKE_DL_LIBS})
target_include_directories(warplens_runtime SYSTEM PUBLIC ${WARPLENS_CUDA_INCLUDE})

# It lives in other people's processes: only its entry points exported, its own C++ library, and never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
add_library(warplens_injection SHARED library/entry.cpp library/platform.cpp)
target_link_libraries(warplens_injection PRIVATE warplens_runtime)
target_link_options(warplens_injection PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections
                    LINKER:-z,nodelete,-z,defs)
set_target_properties(warplens_injection PROPERTIES OUTPUT_NAME warplens LINK_DEPENDS ${exports})

warplens_tests(runtime warplens_trace_read warplens_report_read)
if(TARGET runtime_test)
  add_library(fake_cupti MODULE testing/cupti/fake_cupti.cpp)
  target_link_libraries(fake_cupti PRIVATE warplens_options)
  target_include_directories(fake_cupti SYSTEM PRIVATE ${WARPLENS_CUDA_INCLUDE})
  set_target_properties(fake_cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

  add_library(stack_printer MODULE testing/python/stack_printer.cpp)
  target_link_libraries(stack_printer PRIVATE warplens_runtime)
  target_link_options(stack_printer PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--exclude-libs,ALL)
  set_target_properties(stack_printer PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

  file(GLOB fakes CONFIGURE_DEPENDS testing/fake_*.cpp)
  add_library(fake_cuda OBJECT ${fakes})
  target_compile_options(fake_cuda PRIVATE -O0)
  target_link_libraries(fake_cuda PRIVATE warplens_runtime)
  target_link_libraries(runtime_test PRIVATE fake_cuda)
  target_sources(runtime_test PRIVATE testing/output.cpp testing/runtime_fixture.cpp)

  # libwarplens.so on the fake driver, for the tests of the Python package.
  add_library(fake_injection MODULE library/entry.cpp testing/python/fake_platform.cpp)
  target_compile_options(fake_injection PRIVATE -O0)
  target_link_libraries(fake_injection PRIVATE warplens_runtime fake_cuda)
  set_target_properties(fake_injection PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(fake_injection fake_cupti)

  add_dependencies(runtime_test fake_cupti stack_printer warplens_injection)
  target_compile_definitions(runtime_test PRIVATE
                             WARPLENS_FAKE_CUPTI="$<TARGET_FILE:fake_cupti>"
                             WARPLENS_STACK_PRINTER="$<TARGET_FILE:stack_printer>"
                             WARPLENS_INJECTION="$<TARGET_FILE:warplens_injection>"
                             WARPLENS_NM="${CMAKE_NM}" WARPLENS_READELF="${CMAKE_READELF}")
  # Most mistakes in this folder show as a wait that never ends.
  set_tests_properties(runtime PROPERTIES TIMEOUT 300)
endif()
