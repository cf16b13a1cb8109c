set(hopper ${WARPLENS_OPTIMISED} ${WARPLENS_HOPPER})

warplens_cuda_program(kernels FLAGS ${hopper}
                      SOURCES main.cu registers.cu control_flow.cu shapes.cu accesses.cu volume.cu)
warplens_cuda_program(launches FLAGS ${hopper}
                      SOURCES main.cu launch_calls.cu graphs.cu concurrency.cu lifetimes.cu
                              capture.cu)
warplens_cuda_program(tma FLAGS ${hopper} SOURCES main.cu tma.cu)
warplens_cuda_program(delays FLAGS ${hopper} SOURCES main.cu delays.cu)
foreach(offset 10 20)
  warplens_cuda_cubin(twin_${offset} twin.cu ${hopper} -DOFFSET=${offset})
endforeach()

set(calls main.cu calls.cu variables.cu)
warplens_cuda_program(calls_plain SOURCES ${calls} FLAGS ${hopper})
warplens_cuda_program(calls_rdc SOURCES ${calls} FLAGS ${hopper} -rdc=true
                                                       -Xnvlink=--suppress-stack-size-warning)
warplens_cuda_program(calls_debug SOURCES ${calls} FLAGS -G ${WARPLENS_HOPPER}
                                                         -Xptxas=--suppress-stack-size-warning)
warplens_cuda_program(calls_ptx SOURCES ${calls}
                      FLAGS ${WARPLENS_OPTIMISED} -gencode=arch=compute_90,code=compute_90)

warplens_cuda_program(grid_barrier SOURCES main.cu races/grid_barrier.cu FLAGS ${hopper} -rdc=true)

foreach(case clean_specialized_gemm tma_store_no_proxy_fence bulk_store_reuse dsmem_entry
             named_bar_handoff)
  warplens_cuda_program(${case} SOURCES ../../corpus/${case}.cu FLAGS ${hopper})
endforeach()

warplens_cuda_program(races FLAGS ${hopper}
                      SOURCES main.cu races/watchdog.cu races/corpus.cu races/gemm_pipeline.cu
                              races/cluster_pipeline.cu races/twins.cu races/twins_block.cu
                              races/twins_grid.cu races/twins_async.cu races/twins_wgmma.cu
                              races/twins_cluster.cu races/im2col.cu
                              races/hangs.cu races/patient.cu races/sampled.cu)
