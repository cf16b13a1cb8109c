warplens_library(host warplens_support)
warplens_tests(host)
add_subdirectory(notice)
