# How each folder under src/ becomes a target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(WARPLENS_CCACHE ccache)
if(WARPLENS_CCACHE)
  # Paths are hashed relative to the checkout, so that every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${WARPLENS_CCACHE})
endif()

# Another compiler's new warnings should not stop an installation.
option(WARPLENS_WERROR "Treat warnings as errors" ON)

add_library(warplens_options INTERFACE)
target_include_directories(warplens_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(warplens_options INTERFACE -Wall -Wextra -Wshadow
                                                  $<$<BOOL:${WARPLENS_WERROR}>:-Werror>
                                                  -Wno-missing-field-initializers)
target_compile_definitions(warplens_options INTERFACE WARPLENS_VERSION="${PROJECT_VERSION}")
target_link_libraries(warplens_options INTERFACE Threads::Threads)
if(fmt_VERSION_MAJOR EQUAL 9)
  add_library(warplens_fmt STATIC ${PROJECT_SOURCE_DIR}/src/support/fmt/compiled.cpp)
  target_include_directories(warplens_fmt SYSTEM PUBLIC
                             $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(warplens_options INTERFACE warplens_fmt)
else()
  target_link_libraries(warplens_options INTERFACE fmt::fmt-header-only)
endif()

# warplens_library(NAME DEPENDENCY...): every source of this folder but its tests.
function(warplens_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
  add_library(warplens_${name} STATIC ${sources})
  target_link_libraries(warplens_${name} PUBLIC warplens_options ${ARGN})
endfunction()

# warplens_tests(NAME DEPENDENCY...): this folder's *_test.cpp files as NAME_test.
function(warplens_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  if(NOT BUILD_TESTING OR NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE -O0)
  target_compile_definitions(${name}_test PRIVATE WARPLENS_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
                                                  WARPLENS_BUILD_DIR="${PROJECT_BINARY_DIR}"
                                                  WARPLENS_NVCC="${WARPLENS_NVCC}"
                                                  WARPLENS_CUOBJDUMP="${WARPLENS_CUOBJDUMP}"
                                                  WARPLENS_NVDISASM="${WARPLENS_NVDISASM}")
  target_link_libraries(${name}_test PRIVATE warplens_${name} GTest::gmock GTest::gtest_main
                                             rapidcheck ${ARGN})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}_test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
                                          "RC_PARAMS=seed=1;WARPLENS_NVDISASM=${WARPLENS_NVDISASM}")
endfunction()
