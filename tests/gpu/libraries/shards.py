"""The groups of steps that each get a process. Importing this needs no PyTorch."""

from typing import NamedTuple


class Shard(NamedTuple):
    module: str
    kernels: str  # A pattern that the names of this library's kernels match.


CUBLAS = r"nvjet|gemm|gemv|cublas|dot_kernel"

# The steps of shard `name` are the dict NAME in its module.
SHARDS = {
    "arithmetic": Shard("pytorch", r"2at6native"),
    "layers": Shard("pytorch", r"2at6native|softmax_warp"),
    "reductions": Shard("pytorch", r"2at6native|at_cuda_detail"),
    "moves": Shard("pytorch", r"2at6native"),
    "cublas_narrow": Shard("vendor", CUBLAS),
    "cublas_wide": Shard("vendor", CUBLAS),
    "cudnn": Shard("vendor", r"cudnn|fprop|dgrad|wgrad|convolve"),
    "cudnn_attention": Shard("vendor", r"cudnn.*sdpa"),
    "flash_attention": Shard("vendor", r"pytorch_flash"),
    "cufft": Shard("vendor", r"fft"),
    "triton": Shard("triton_kernels", r"^triton_|^matmul_tma"),
}
