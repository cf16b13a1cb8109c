add_library(empty_callback MODULE empty_callback.cpp)
target_link_libraries(empty_callback PRIVATE warplens_runtime)
target_link_options(empty_callback PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--exclude-libs,ALL,--gc-sections,-z,nodelete,-z,defs)
set_target_properties(empty_callback PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${WARPLENS_PROGRAMS_DIR})
add_dependencies(gpu_programs empty_callback)
install(TARGETS empty_callback LIBRARY DESTINATION share/warplens/programs)
