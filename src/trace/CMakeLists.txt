warplens_library(trace warplens_support deps::zstd deps::xxhash)
warplens_tests(trace)
add_subdirectory(read)
