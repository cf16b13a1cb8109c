# It is preloaded into nvdisasm, so it takes nothing but libc.
add_library(warplens_nvdisasm MODULE preload.cpp)
set_target_properties(warplens_nvdisasm PROPERTIES OUTPUT_NAME warplens-nvdisasm)
target_include_directories(warplens_nvdisasm PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(warplens_nvdisasm PRIVATE
                       $<TARGET_PROPERTY:warplens_options,INTERFACE_COMPILE_OPTIONS>
                       -fno-exceptions -fno-rtti -fno-lto -fno-sanitize=all)
target_link_options(warplens_nvdisasm PRIVATE -nodefaultlibs -fno-sanitize=all
                    LINKER:--as-needed,-z,defs)
target_link_libraries(warplens_nvdisasm PRIVATE ${CMAKE_DL_LIBS} c gcc)

install(TARGETS warplens_nvdisasm LIBRARY DESTINATION lib COMPONENT product)
