warplens_library(runtime warplens_rewrite deps::zstd deps::xxhash ${CMAKE_DL_LIBS})
target_include_directories(warplens_runtime SYSTEM PUBLIC ${WARPLENS_CUDA_INCLUDE})

# It lives in other people's processes: one export, its own C++ library, and never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
add_library(warplens_injection SHARED library/entry.cpp)
target_link_libraries(warplens_injection PRIVATE warplens_runtime)
target_link_options(warplens_injection PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections
                    LINKER:-z,nodelete,-z,defs)
set_target_properties(warplens_injection PROPERTIES OUTPUT_NAME warplens LINK_DEPENDS ${exports})
