# Third-party libraries. libwarplens.so lives in other people's processes, so all that it uses is
# header-only or a position-independent archive.
set(WARPLENS_DEPS_DIR ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh installs")

find_package(Threads REQUIRED)

# A source install through pip has no scripts/setup.sh, so one message names all that is missing.
set(missing)
foreach(package fmt nlohmann_json CLI11 simdjson)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    list(APPEND missing ${package})
  endif()
endforeach()
find_library(WARPLENS_ZSTD_ARCHIVE libzstd.a)
find_path(WARPLENS_ZSTD_INCLUDE zstd.h)
if(NOT WARPLENS_ZSTD_ARCHIVE OR NOT WARPLENS_ZSTD_INCLUDE)
  list(APPEND missing libzstd.a)
endif()
find_path(WARPLENS_XXHASH_INCLUDE xxhash.h)
if(NOT WARPLENS_XXHASH_INCLUDE)
  list(APPEND missing xxHash)
endif()
# Only its headers: the library is loaded when a model is asked.
find_path(WARPLENS_CURL_INCLUDE curl/curl.h)
if(NOT WARPLENS_CURL_INCLUDE)
  list(APPEND missing libcurl)
endif()
if(missing)
  list(JOIN missing ", " missing)
  message(FATAL_ERROR
          "Building warplens needs these libraries, which were not found: ${missing}. "
          "Install a wheel instead, or on Debian or Ubuntu run:\n"
          "  apt-get install g++ libcli11-dev libfmt-dev libsimdjson-dev nlohmann-json3-dev "
          "libxxhash-dev libzstd-dev libcurl4-openssl-dev")
endif()

# Debian builds this archive for position-independent executables. Such code links into a shared
# library only once its symbols are hidden, so that nothing can interpose them.
add_library(deps::zstd STATIC IMPORTED)
set_target_properties(deps::zstd PROPERTIES IMPORTED_LOCATION ${WARPLENS_ZSTD_ARCHIVE}
                                            INTERFACE_INCLUDE_DIRECTORIES ${WARPLENS_ZSTD_INCLUDE}
                                            INTERFACE_LINK_OPTIONS LINKER:--exclude-libs,libzstd.a)

add_library(deps::xxhash INTERFACE IMPORTED)
target_compile_definitions(deps::xxhash INTERFACE XXH_INLINE_ALL)
target_include_directories(deps::xxhash INTERFACE ${WARPLENS_XXHASH_INCLUDE})

# The wheels come first: scripts/setup.sh installs one only where the toolkit cannot serve.
set(WARPLENS_CUDA_WHEELS ${WARPLENS_DEPS_DIR}/cuda/nvidia/cu13)
if(NOT WARPLENS_PRODUCT_ONLY)
  foreach(tool nvcc cuobjdump nvdisasm)
    string(TOUPPER WARPLENS_${tool} variable)
    find_program(${variable} ${tool} HINTS ${WARPLENS_CUDA_WHEELS}/bin PATHS /usr/local/cuda/bin
                 REQUIRED)
  endforeach()
  file(REAL_PATH ${WARPLENS_NVCC} nvcc_file)
  # The nvcc on PATH may be a script that starts the toolkit's, which knows where it is.
  execute_process(COMMAND ${nvcc_file} --dryrun -E -x cu /dev/null OUTPUT_QUIET
                  ERROR_VARIABLE nvcc_steps)
  if(nvcc_steps MATCHES "#\\$ _HERE_=([^\n]+)")
    file(REAL_PATH ${CMAKE_MATCH_1}/nvcc nvcc_file)
  endif()
  get_filename_component(WARPLENS_CUDA_ROOT ${nvcc_file}/../.. ABSOLUTE)
endif()

# Only the headers are used: CUPTI itself is loaded at run time.
set(CUPTI_HINTS ${WARPLENS_CUDA_WHEELS} ${WARPLENS_CUDA_ROOT})
find_package(CUPTI 13 REQUIRED)
set(WARPLENS_CUDA_INCLUDE ${CUPTI_INCLUDE_DIRS})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/FindCUPTI.cmake DESTINATION share/warplens/cmake
        COMPONENT product)

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()
