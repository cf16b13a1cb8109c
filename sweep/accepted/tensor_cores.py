"""Real findings in the convolution and attention kernels of cuDNN and CUTLASS."""

from sweep.accepted.entry import Accepted

ACCEPTED: tuple[Accepted, ...] = (
    Accepted(
        kernel=r"sm90_xmma_fprop_implicit_gemm_.*_g8_",
        kinds=("read-after-write", "write-after-read"),
        sass=(r"\bSTS", r"\bHGMMA"),
        argument="One warp rewrites operand B, and only a wgmma.fence (WARPGROUP.ARRIVE) lies "
        "before the other warps' wgmma. By the PTX manual it orders only registers.",
    ),
)
