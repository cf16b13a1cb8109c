warplens_library(trace warplens_support deps::zstd deps::xxhash)
add_subdirectory(read)
warplens_tests(trace warplens_trace_read)
