#[=======================================================================[.rst:
FindCUPTI
---------

Finds a CUPTI whose header and library belong to one installation, have the same major version, and
make a program that links and starts. That program calls no CUPTI function, so no driver is needed.
Every configure checks again. C or C++ must be enabled.

Input:

``CUPTI_ROOT``
  A toolkit, prefix, Python environment or ``site-packages`` folder, as a variable or in the
  environment. Nothing else is searched.
``CUPTI_HINTS``
  Such folders, to be searched before the usual ones.
``CUPTI_INCLUDE_DIR`` and ``CUPTI_LIBRARY``
  Set both to have them checked instead of searching.

On success: ``CUPTI_FOUND``, the target ``CUPTI::cupti``, ``CUPTI_INCLUDE_DIR``, ``CUPTI_LIBRARY``,
``CUPTI_API_VERSION``, ``CUPTI_VERSION`` (CUDA's major) and ``CUPTI_INCLUDE_DIRS``, which adds the
folders of the CUDA headers that ``cupti.h`` includes.

On failure: ``CUPTI_PROBLEM``, the id that ``warplens doctor`` gives the same fault.
#]=======================================================================]

cmake_policy(PUSH)
cmake_policy(VERSION 3.18...3.25)

# Ends the calling function with a problem's id, its evidence and its remedy. A macro expands its
# arguments twice, so a compiler's or loader's own words come last, from the variable `complaint`.
macro(_cupti_reject id evidence remedy)
  set(problem ${id} PARENT_SCOPE)
  set(reason "${id}: ${evidence}${complaint}. Remedy: ${remedy}." PARENT_SCOPE)
  return()
endmacro()

# An nvcc may be a script that starts the toolkit's, which knows where it is.
function(_cupti_toolkit_of result nvcc)
  execute_process(COMMAND "${nvcc}" --dryrun -E -x cu /dev/null TIMEOUT 10 OUTPUT_QUIET
                  ERROR_VARIABLE steps RESULT_VARIABLE status)
  if(steps MATCHES "#\\$ _HERE_=([^\n]+)")
    set(nvcc "${CMAKE_MATCH_1}/nvcc")
  endif()
  get_filename_component(nvcc "${nvcc}" REALPATH)
  get_filename_component(toolkit "${nvcc}/../.." ABSOLUTE)
  set(${result} "${toolkit}" PARENT_SCOPE)
endfunction()

# Toolkits and environments, best first.
function(_cupti_usual_roots result)
  set(roots ${CUPTI_HINTS} ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT})
  find_program(_cupti_nvcc nvcc)
  set(compilers ${CMAKE_CUDA_COMPILER} ${CUDAToolkit_NVCC_EXECUTABLE})
  foreach(entry IN LISTS compilers ITEMS "$ENV{CUDA_HOME}/bin/nvcc" "$ENV{CUDA_PATH}/bin/nvcc"
                                         "${_cupti_nvcc}")
    if(IS_ABSOLUTE "${entry}" AND NOT entry STREQUAL "/bin/nvcc")
      _cupti_toolkit_of(toolkit "${entry}")
      list(APPEND roots "${toolkit}")
    endif()
  endforeach()
  unset(_cupti_nvcc CACHE)
  list(APPEND roots ${CMAKE_PREFIX_PATH} $ENV{VIRTUAL_ENV} $ENV{CONDA_PREFIX}
                    ${Python_SITELIB} ${Python3_SITELIB})
  file(GLOB versioned "${CMAKE_SYSROOT}/usr/local/cuda-*")
  list(SORT versioned COMPARE NATURAL ORDER DESCENDING)
  list(APPEND roots "${CMAKE_SYSROOT}/usr/local/cuda" ${versioned} "${CMAKE_SYSROOT}/opt/cuda"
                    "${CMAKE_SYSROOT}/usr/local" "${CMAKE_SYSROOT}/usr")
  list(REMOVE_DUPLICATES roots)
  set(${result} "${roots}" PARENT_SCOPE)
endfunction()

# The folders under `roots` that may each hold one installation.
function(_cupti_prefixes result)
  set(prefixes)
  foreach(root IN LISTS ARGN)
    get_filename_component(root "${root}" ABSOLUTE)
    file(GLOB sites "${root}/lib*/python3*/*-packages")
    list(APPEND prefixes "${root}/extras/CUPTI" "${root}")
    foreach(site IN LISTS root sites)
      list(APPEND prefixes "${site}/nvidia/cu13" "${site}/nvidia/cuda_cupti")
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES prefixes)
  set(${result} "${prefixes}" PARENT_SCOPE)
endfunction()

function(_cupti_folder_with result file)
  set(${result} "" PARENT_SCOPE)
  foreach(folder IN LISTS ARGN)
    if(EXISTS "${folder}/${file}")
      get_filename_component(folder "${folder}" ABSOLUTE)
      set(${result} "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Sets `api` and `major` from the headers in `include`; empty if they do not say.
function(_cupti_header_version include)
  set(api "")
  set(major "")
  if(EXISTS "${include}/cupti_version.h")
    file(STRINGS "${include}/cupti_version.h" line REGEX "^#define +CUPTI_API_VERSION +[0-9]+")
    string(REGEX MATCH "[0-9]+" api "${line}")
  endif()
  if(api GREATER_EQUAL 130000)
    math(EXPR major "${api} / 10000")
  elseif(api GREATER_EQUAL 19)
    set(major 12)
  elseif(api GREATER_EQUAL 13)
    set(major 11)
  endif()
  set(api "${api}" PARENT_SCOPE)
  set(major "${major}" PARENT_SCOPE)
endfunction()

# Sets `include` and `library` to what `prefix` has of each. A dangling link counts as a library.
function(_cupti_files_in prefix)
  _cupti_folder_with(include cupti.h "${prefix}/include" "${prefix}/${_cupti_target}/include")
  _cupti_header_version("${include}")
  set(libraries)
  foreach(name "libcupti.so.${major}" "libcupti.so.${major}.*" "libcupti.so" "libcupti.so.*")
    foreach(folder lib64 lib "${_cupti_target}/lib" "lib/${CMAKE_LIBRARY_ARCHITECTURE}")
      file(GLOB matches "${prefix}/${folder}/${name}")
      list(APPEND libraries ${matches})
    endforeach()
  endforeach()
  set(library "")
  if(libraries)
    list(GET libraries 0 library)
  endif()
  set(include "${include}" PARENT_SCOPE)
  set(library "${library}" PARENT_SCOPE)
endfunction()

# cupti.h includes CUDA's own headers, which a runfile and the CUDA 12 wheels keep elsewhere.
function(_cupti_include_folders result include)
  set(places "${include}" "${include}/../../cuda_runtime/include"
             "${include}/../../cuda_nvcc/include" "${include}/../../../include")
  foreach(root IN LISTS _cupti_roots)
    list(APPEND places "${root}/include" "${root}/${_cupti_target}/include")
  endforeach()
  _cupti_folder_with(runtime cuda.h ${places})
  _cupti_folder_with(compiler crt/host_defines.h ${places})
  set(folders "${include}" ${runtime} ${compiler})
  list(REMOVE_DUPLICATES folders)
  set(${result} "${folders}" PARENT_SCOPE)
endfunction()

# Builds `program`, and sets `complaint` to the first error if that fails.
function(_cupti_build program includes library)
  set(source "${program}.cpp")
  if(CMAKE_C_COMPILER_LOADED)
    set(source "${program}.c")
  endif()
  file(WRITE "${source}" "#include <cupti.h>
CUptiResult (*volatile referred)(uint32_t*) = cuptiGetVersion;
int main(void) { return referred == 0; }
")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE EXECUTABLE)
  try_compile(_cupti_built "${program}.build" "${source}" LINK_LIBRARIES "${library}"
              CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${includes}" COPY_FILE "${program}"
              OUTPUT_VARIABLE output)
  set(complaint "")
  if(NOT _cupti_built)
    string(REGEX MATCH "[^\n]*(error:|error adding|undefined|not recognized|incompatible)[^\n]*"
           complaint "${output}")
    if(NOT complaint)
      set(complaint "the compiler failed")
    endif()
  endif()
  unset(_cupti_built CACHE)
  set(complaint "${complaint}" PARENT_SCOPE)
endfunction()

# Sets `problem` and `reason`, or clears them and sets `api`, `major` and `includes`.
function(_cupti_check include library)
  set(complaint "")
  if(NOT library)
    _cupti_reject(header-only "${include}/cupti.h has no libcupti beside it" "${_cupti_install}")
  elseif(NOT EXISTS "${library}" AND IS_SYMLINK "${library}")
    file(READ_SYMLINK "${library}" target)
    _cupti_reject(unloadable "${library} is a dangling link to ${target}" "reinstall CUPTI")
  elseif(NOT EXISTS "${library}" OR (include AND NOT EXISTS "${include}/cupti.h"))
    _cupti_reject(cache-contradiction
                  "CUPTI_LIBRARY=${library} and CUPTI_INCLUDE_DIR=${include} do not both exist"
                  "install the library or disable the feature, and delete CMakeCache.txt")
  endif()
  set(magic "")
  if(NOT IS_DIRECTORY "${library}")
    file(READ "${library}" magic LIMIT 4 HEX)
  endif()
  if(NOT magic STREQUAL "7f454c46")
    _cupti_reject(unloadable "${library} is not an ELF file" "reinstall CUPTI")
  elseif(NOT include)
    _cupti_reject(missing "${library} has no cupti.h beside it"
                  "install CUPTI's headers (apt: cuda-cupti-dev-X-Y, conda: cuda-cupti-dev)")
  endif()
  _cupti_header_version("${include}")
  if(NOT major)
    _cupti_reject(wrong-major "${include} has no CUPTI_API_VERSION of CUDA 11 or later"
                  "reinstall CUPTI")
  elseif(CUPTI_FIND_VERSION_MAJOR AND (major LESS CUPTI_FIND_VERSION_MAJOR OR
         (CUPTI_FIND_VERSION_EXACT AND NOT major EQUAL CUPTI_FIND_VERSION_MAJOR)))
    _cupti_reject(wrong-major "${include}/cupti.h is CUDA ${major}'s"
                  "install CUPTI ${CUPTI_FIND_VERSION_MAJOR}")
  endif()

  _cupti_include_folders(includes "${include}")
  set(program "${CMAKE_BINARY_DIR}${CMAKE_FILES_DIRECTORY}/FindCUPTI/uses_cupti")
  _cupti_build("${program}" "${includes}" "${library}")
  if(complaint MATCHES "No such file|file not found")
    _cupti_reject(missing "${include}/cupti.h does not compile: "
                  "install CUDA's headers (pip: nvidia-cuda-runtime and nvidia-cuda-crt)")
  elseif(complaint)
    _cupti_reject(unloadable "a program does not link with ${library}: "
                  "reinstall CUPTI")
  endif()

  # The linker has copied the soname into the program, whatever the file is called.
  file(STRINGS "${program}" soname REGEX "libcupti[^/]*\\.so" LIMIT_COUNT 1)
  if(NOT soname MATCHES "\\.so\\.${major}(\\.|$)")
    _cupti_reject(wrong-major "${library} is ${soname}, but ${include}/cupti.h is CUDA ${major}'s"
                  "install CUPTI ${major}, and never link one major's name to another")
  endif()

  if(NOT CMAKE_CROSSCOMPILING)
    get_filename_component(folder "${library}" DIRECTORY)
    if(NOT "$ENV{LD_LIBRARY_PATH}" STREQUAL "")
      string(APPEND folder ":$ENV{LD_LIBRARY_PATH}")
    endif()
    execute_process(COMMAND "${CMAKE_COMMAND}" -E env "LD_LIBRARY_PATH=${folder}" "${program}"
                    TIMEOUT 10 RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint
                    ERROR_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
      _cupti_reject(unloadable "a program that uses ${library} fails (${status}): "
                    "reinstall CUPTI")
    endif()
  endif()
  set(problem "" PARENT_SCOPE)
  foreach(name api major includes)
    set(${name} "${${name}}" PARENT_SCOPE)
  endforeach()
endfunction()

macro(_cupti_accept)
  set(CUPTI_INCLUDE_DIR "${include}" CACHE PATH "The folder of cupti.h" FORCE)
  set(CUPTI_LIBRARY "${library}" CACHE FILEPATH "The CUPTI library" FORCE)
  mark_as_advanced(CUPTI_INCLUDE_DIR CUPTI_LIBRARY)
  set(CUPTI_INCLUDE_DIRS "${includes}" PARENT_SCOPE)
  set(CUPTI_API_VERSION ${api} PARENT_SCOPE)
  set(CUPTI_VERSION ${major} PARENT_SCOPE)
  return()
endmacro()

macro(_cupti_note_problem)
  if(NOT reasons)
    set(CUPTI_PROBLEM ${problem} PARENT_SCOPE)
  endif()
  string(APPEND reasons "\n    ${reason}")
  set(_cupti_reasons "${reasons}" PARENT_SCOPE)
endmacro()

function(_cupti_find)
  if(NOT CMAKE_C_COMPILER_LOADED AND NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "FindCUPTI builds a program: enable C or CXX first")
  endif()
  set(_cupti_install "install CUPTI (apt: cuda-cupti-dev-X-Y, pip: nvidia-cuda-cupti or \
nvidia-cuda-cupti-cu12, conda: cuda-cupti-dev), in the final stage of an image too")
  set(_cupti_target "targets/${CMAKE_SYSTEM_PROCESSOR}-linux")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64" AND NOT EXISTS /etc/nv_tegra_release)
    set(_cupti_target targets/sbsa-linux)
  endif()
  _cupti_usual_roots(_cupti_roots)
  set(chosen "${CUPTI_ROOT}")
  if(NOT chosen)
    set(chosen "$ENV{CUPTI_ROOT}")
  endif()
  set(roots "${_cupti_roots}")
  if(chosen)
    set(roots "${chosen}")
  endif()
  set(reasons "")

  # Paths that the user gave are final. Those of an earlier search give way to a new one.
  set(include "${CUPTI_INCLUDE_DIR}")
  set(library "${CUPTI_LIBRARY}")
  set(searched_before FALSE)
  if("${include}|${library}" STREQUAL "${_CUPTI_SEARCH_RESULT}")
    set(searched_before TRUE)
    unset(CUPTI_INCLUDE_DIR CACHE)
    unset(CUPTI_LIBRARY CACHE)
  endif()
  if(library AND (NOT searched_before OR "${chosen}" STREQUAL "${_CUPTI_SEARCH_ROOT}"))
    if(NOT include)
      get_filename_component(folder "${library}" DIRECTORY)
      _cupti_folder_with(include cupti.h "${folder}/../include" "${folder}/../../include"
                         "${folder}/../${_cupti_target}/include")
    endif()
    _cupti_check("${include}" "${library}")
    if(NOT problem)
      _cupti_accept()
    endif()
    _cupti_note_problem()
    if(NOT searched_before)
      return()
    endif()
  endif()

  _cupti_prefixes(prefixes ${roots})
  set(seen)
  foreach(prefix IN LISTS prefixes)
    get_filename_component(real "${prefix}" REALPATH)
    if(real IN_LIST seen OR NOT IS_DIRECTORY "${prefix}")
      continue()
    endif()
    list(APPEND seen "${real}")
    _cupti_files_in("${prefix}")
    if(NOT include AND NOT library)
      continue()
    endif()
    _cupti_check("${include}" "${library}")
    if(problem)
      _cupti_note_problem()
      continue()
    endif()
    if(reasons AND NOT CUPTI_FIND_QUIETLY)
      message(STATUS "Passed over a CUPTI:${reasons}")
    endif()
    set(CUPTI_PROBLEM "" PARENT_SCOPE)
    set(_cupti_reasons "" PARENT_SCOPE)
    set(_CUPTI_SEARCH_RESULT "${include}|${library}" CACHE INTERNAL "")
    set(_CUPTI_SEARCH_ROOT "${chosen}" CACHE INTERNAL "")
    _cupti_accept()
  endforeach()
  if(NOT reasons)
    list(JOIN roots ", " places)
    set(problem missing)
    set(reason "missing: no libcupti and no cupti.h in ${places}. Remedy: ${_cupti_install}.")
    _cupti_note_problem()
  endif()
endfunction()

foreach(_cupti_name CUPTI_PROBLEM CUPTI_API_VERSION CUPTI_VERSION CUPTI_INCLUDE_DIRS _cupti_reasons)
  unset(${_cupti_name})
endforeach()
_cupti_find()

include(FindPackageHandleStandardArgs)
string(REPLACE ";" "," _cupti_reasons "${_cupti_reasons}")
find_package_handle_standard_args(CUPTI REQUIRED_VARS CUPTI_LIBRARY CUPTI_API_VERSION
                                  VERSION_VAR CUPTI_VERSION
                                  REASON_FAILURE_MESSAGE "${_cupti_reasons}")

if(CUPTI_FOUND AND NOT TARGET CUPTI::cupti)
  add_library(CUPTI::cupti SHARED IMPORTED)
  set_target_properties(CUPTI::cupti PROPERTIES IMPORTED_LOCATION "${CUPTI_LIBRARY}"
                        INTERFACE_INCLUDE_DIRECTORIES "${CUPTI_INCLUDE_DIRS}")
endif()

cmake_policy(POP)
