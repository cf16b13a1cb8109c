warplens_library(sass warplens_support)
warplens_tests(sass)
