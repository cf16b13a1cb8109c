# Builds CUDA programs with plain nvcc commands. CMake's own CUDA language does not recognise a
# toolkit that is made of wheels.
set(WARPLENS_PROGRAMS_DIR ${PROJECT_BINARY_DIR}/programs)
file(MAKE_DIRECTORY ${WARPLENS_PROGRAMS_DIR})

set(WARPLENS_HOPPER -gencode=arch=compute_90a,code=sm_90a)
set(WARPLENS_OPTIMISED -O2 -lineinfo)

# Everything that `make dist` carries to a GPU host.
add_custom_target(gpu_programs)

# warplens_nvcc(OUTPUT SOURCE FLAG...): one compilation, with its headers tracked.
function(warplens_nvcc output source)
  get_filename_component(source ${source} ABSOLUTE)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${WARPLENS_NVCC} -std=c++17 -Werror all-warnings -Xcompiler=-Wall,-Werror ${ARGN}
            -MD -MF ${output}.d -o ${output} ${source}
    DEPENDS ${source}
    DEPFILE ${output}.d
    VERBATIM)
endfunction()

function(warplens_add_gpu_file name)
  string(MAKE_C_IDENTIFIER program_${name} target)
  add_custom_target(${target} DEPENDS ${WARPLENS_PROGRAMS_DIR}/${name})
  add_dependencies(gpu_programs ${target})
  install(PROGRAMS ${WARPLENS_PROGRAMS_DIR}/${name} DESTINATION share/warplens/programs)
endfunction()

# warplens_cuda_program(NAME SOURCES FILE... FLAGS FLAG...): programs/NAME, target program_NAME.
function(warplens_cuda_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;FLAGS")
  set(objects)
  foreach(source ${arg_SOURCES})
    get_filename_component(stem ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.${stem}.o)
    warplens_nvcc(${object} ${source} -c ${arg_FLAGS})
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(
    OUTPUT ${WARPLENS_PROGRAMS_DIR}/${name}
    COMMAND ${WARPLENS_NVCC} ${arg_FLAGS} ${objects} -L${WARPLENS_CUDA_ROOT}/lib
            -Xcompiler=-static-libstdc++,-static-libgcc -Xlinker=--strip-all,--gc-sections
            -o ${WARPLENS_PROGRAMS_DIR}/${name}
    DEPENDS ${objects}
    VERBATIM)
  warplens_add_gpu_file(${name})
endfunction()

# warplens_cuda_cubin(NAME SOURCE FLAG...): programs/NAME.cubin, target program_NAME_cubin.
function(warplens_cuda_cubin name source)
  warplens_nvcc(${WARPLENS_PROGRAMS_DIR}/${name}.cubin ${source} -cubin ${ARGN})
  warplens_add_gpu_file(${name}.cubin)
endfunction()
