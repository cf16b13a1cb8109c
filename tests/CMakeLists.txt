add_subdirectory(gpu/programs)

if(BUILD_TESTING)
  # The oracle is tried on the code that this compiler really makes.
  add_custom_target(oracle_inputs ALL)
  add_dependencies(oracle_inputs program_vecadd program_tiled_sgemm)

  add_executable(write_samples cpu/write_samples.cpp)
  target_compile_options(write_samples PRIVATE -O0)
  target_link_libraries(write_samples PRIVATE warplens_runtime GTest::gtest)
  set_target_properties(write_samples PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

  # Each has a folder of its own, for LD_LIBRARY_PATH to choose.
  foreach(name fake_nvml fake_nvml_old)
    add_library(${name} MODULE cpu/fake_nvml.cpp)
    target_compile_options(${name} PRIVATE -O0)
    target_link_libraries(${name} PRIVATE warplens_options)
    target_link_options(${name} PRIVATE LINKER:-soname,libnvidia-ml.so.1)
    set_target_properties(${name} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/${name})
  endforeach()
  target_compile_definitions(fake_nvml_old PRIVATE OLD_DRIVER)
  add_dependencies(host_test fake_nvml)

  set(pytest ${WARPLENS_DEPS_DIR}/venv/bin/python -m pytest)
  add_test(NAME python COMMAND ${pytest} tests/cpu --ignore tests/cpu/test_slurm.py --numprocesses 2
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  add_test(NAME slurm COMMAND ${pytest} tests/cpu/test_slurm.py
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_property(TEST python PROPERTY COST 1000)  # The longest, so it starts first.
  set_property(TEST slurm PROPERTY SKIP_REGULAR_EXPRESSION "SKIPPED.*needs the Slurm")
  add_test(NAME gpu_suite_loads COMMAND ${pytest} tests/gpu --collect-only
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_property(TEST python slurm PROPERTY ENVIRONMENT
               WARPLENS_BUILD_DIR=${PROJECT_BINARY_DIR}
               WARPLENS_CUOBJDUMP=${WARPLENS_CUOBJDUMP}
               WARPLENS_NVDISASM=${WARPLENS_NVDISASM})
endif()
add_subdirectory(fuzz)
