# The PTX serves every other GPU, through the driver's compiler.
warplens_cuda_program(block_sum SOURCES block_sum.cu
                      FLAGS ${WARPLENS_OPTIMISED} -gencode=arch=compute_90,code=sm_90
                            -gencode=arch=compute_80,code=compute_80)
warplens_cuda_cubin(block_sum block_sum.cu ${WARPLENS_OPTIMISED} -arch=sm_90)
warplens_cuda_program(tma_race SOURCES tma_race.cu FLAGS ${WARPLENS_OPTIMISED} -arch=sm_90)
add_custom_target(demo_programs ALL)
add_dependencies(demo_programs program_block_sum program_block_sum_cubin program_tma_race)
