warplens_library(host warplens_support)

file(GLOB doctor CONFIGURE_DEPENDS doctor/*.cpp)
target_sources(warplens_host PRIVATE ${doctor})
target_link_libraries(warplens_host PRIVATE warplens_sass warplens_trace_read)
target_include_directories(warplens_host SYSTEM PRIVATE ${WARPLENS_CUDA_INCLUDE})

warplens_tests(host)
add_subdirectory(notice)
