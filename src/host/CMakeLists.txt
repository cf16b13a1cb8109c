warplens_library(host warplens_support ${CMAKE_DL_LIBS})
