"""Real findings in the convolution and attention kernels of cuDNN and CUTLASS."""

from sweep.accepted.entry import Accepted

ACCEPTED: tuple[Accepted, ...] = (
    Accepted(
        kernel=r"sm90_xmma_[fd](prop|grad)_implicit_gemm_.*_g(4|8)_",
        kinds=("read-after-write", "write-after-read"),
        sass=(r"\bSTS", r"\bHGMMA"),
        argument="One warp rewrites operand B, and only a wgmma.fence (WARPGROUP.ARRIVE) lies "
        "before the other warps' wgmma. By the PTX manual it orders only registers.",
    ),
    Accepted(
        kernel=r"sm90_xmma_wgrad_indexed_implicit_gemm_f32f32_tf32",
        kinds=("read-after-write", "missing-proxy-fence"),
        sass=(r"\bSTS", r"\bHGMMA"),
        argument="Each warp transposes its part of operand B in place. No barrier and no proxy "
        "fence lies between those stores and the wgmma of all four, only a wgmma.fence.",
    ),
    Accepted(
        kernel=r"sm90_xmma_dgrad_implicit_gemm_.*_g1_",
        kinds=("mbarrier-misuse",),
        sass=(r"\bSYNCS\.ARRIVE", r"\bSYNCS\.ARRIVE"),
        argument="In a cluster of five, the last CTA multicasts to nobody. So a peer can free that "
        "CTA's slot a second time while the warp that frees it in a third CTA is a lap behind.",
    ),
    Accepted(
        kernel=r"cudnn_generated_.*_sm90_flash_bprop_wgmma",
        kinds=("write-after-read",),
        sass=(r"\bHGMMA", r"\bSTSM"),
        argument="The group that multiplies a shared tile passes the barrier that frees it before "
        "its wgmma.wait_group, not after. Only the length of the next iteration protects the tile.",
    ),
    Accepted(
        kernel=r"fmha_cutlassF_",
        kinds=("write-after-read",),
        sass=(r"\bLDS", r"\bSTS"),
        argument="After the last barrier, the epilogue reads each row's scale from shared memory, "
        "while threads that are through with it rewrite those words.",
    ),
)
