foreach(workload vecadd tiled_sgemm spin_hang barrier_loop)
  warplens_cuda_program(${workload} SOURCES ${workload}.cu
                        FLAGS ${WARPLENS_OPTIMISED} -arch=sm_90)
endforeach()
