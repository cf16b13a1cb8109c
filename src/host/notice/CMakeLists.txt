# It is preloaded into every process on a server, so it takes nothing but libc.
add_library(warplens_notice MODULE exit_hook.cpp hooks.cpp load.cpp loaded_object.cpp notice.cpp
                                   python_hook.cpp real_function.cpp)
set_target_properties(warplens_notice PROPERTIES OUTPUT_NAME warplens-notice
                                                 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
target_include_directories(warplens_notice PRIVATE ${PROJECT_SOURCE_DIR}/src)
# It throws nothing, but PyTorch's exception must be able to unwind through it.
target_compile_options(warplens_notice PRIVATE
                       $<TARGET_PROPERTY:warplens_options,INTERFACE_COMPILE_OPTIONS>
                       -fno-exceptions -fno-rtti -fasynchronous-unwind-tables -fno-lto
                       -U_GLIBCXX_ASSERTIONS)
target_link_options(warplens_notice PRIVATE -nodefaultlibs LINKER:--as-needed,-z,defs,-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
target_link_libraries(warplens_notice PRIVATE ${CMAKE_DL_LIBS} c gcc)

# The target `product` is declared later.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies product warplens_notice)
install(TARGETS warplens_notice LIBRARY DESTINATION lib COMPONENT product)
