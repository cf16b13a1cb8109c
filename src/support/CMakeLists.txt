warplens_library(support ${CMAKE_DL_LIBS})
warplens_tests(support)
