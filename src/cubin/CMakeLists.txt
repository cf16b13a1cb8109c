warplens_library(cubin warplens_support)
warplens_tests(cubin)
