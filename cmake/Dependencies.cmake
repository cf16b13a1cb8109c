# Third-party libraries. libwarplens.so lives in other people's processes, so all that it uses is
# header-only or a position-independent archive.
set(WARPLENS_DEPS_DIR ${PROJECT_SOURCE_DIR}/.deps CACHE PATH "Where scripts/setup.sh installs")

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(simdjson REQUIRED)

find_library(WARPLENS_ZSTD_ARCHIVE libzstd.a HINTS ${WARPLENS_DEPS_DIR}/conda/lib REQUIRED)
find_path(WARPLENS_ZSTD_INCLUDE zstd.h HINTS ${WARPLENS_DEPS_DIR}/conda/include REQUIRED)
add_library(deps::zstd STATIC IMPORTED)
set_target_properties(deps::zstd PROPERTIES IMPORTED_LOCATION ${WARPLENS_ZSTD_ARCHIVE}
                                            INTERFACE_INCLUDE_DIRECTORIES ${WARPLENS_ZSTD_INCLUDE})

add_library(deps::xxhash INTERFACE IMPORTED)
target_compile_definitions(deps::xxhash INTERFACE XXH_INLINE_ALL)

find_program(WARPLENS_NVCC nvcc HINTS /usr/local/cuda/bin ${WARPLENS_DEPS_DIR}/cuda/nvidia/cu13/bin)
find_path(WARPLENS_CUDA_INCLUDE cupti.h HINTS /usr/local/cuda/include REQUIRED)

if(BUILD_TESTING)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
endif()
