cmake_minimum_required(VERSION 3.22)
project(warplens VERSION 0.1.0 LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CTest)
include(Dependencies)
include(Targets)

foreach(folder support sass cubin trace rewrite runtime cli)
  add_subdirectory(src/${folder})
endforeach()
