cmake_minimum_required(VERSION 3.22)
project(warplens VERSION 0.1.0 LANGUAGES CXX)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CTest)
include(Dependencies)
include(Targets)
include(Cuda)

foreach(folder support sass cubin trace analysis analysis/hang analysis/race report query validate rewrite runtime debugger host campaign cli)
  add_subdirectory(src/${folder})
endforeach()

foreach(folder examples workloads tests)
  add_subdirectory(${folder})
endforeach()
if(BUILD_TESTING)
  add_subdirectory(tests/kernels)
endif()

include(Install)
