"""The verdict on each mutant of programs/races/*_pipeline.cu, with the SASS of ptxas 13."""

from tests.gpu.races.verdicts import Benign, Disputed, Racy

_SAME_SASS = Benign("racy as PTX, but it compiles to the original's SASS")
_ONLY_L1 = Disputed(
    "racy as PTX; the SASS lacks only CCTL.IVALL, which does not affect shared memory, "
    "and CUTLASS waits at CTA scope too"
)
_CUTLASS_RELEASE = Disputed("racy as PTX, but this SASS is how CUTLASS frees a peer's slot")
_NO_INIT_FENCE = Benign("the barrier that follows publishes the initialisation")
_UNINITIALISED = Racy(reason="an mbarrier is used with no order after its initialisation")

_GEMM = {
    "original": Benign("unchanged"),
    "no_init_fence": _NO_INIT_FENCE,
    "empty_wait_relaxed": _SAME_SASS,
    "full_wait_relaxed": _SAME_SASS,
    "release_relaxed": _SAME_SASS,
    "no_mma_fence": Benign("it orders only registers, and ptxas puts it back"),
    "no_drain": Benign("ptxas puts the wait back, before the slot is freed"),
    "proxy_fence_in_leader": Benign("the fence still lies on the path from the writes to the copy"),
    "final_wait_read": Benign("the kernel does not read what it stored"),
    "no_mma_wait": Racy("mma", "load"),
    "mma_wait_plus_1": Racy("mma", "load"),
    "release_early": Racy("mma", "load"),
    "drain_plus_1": Racy("mma", "load"),
    "release_before_drain": Racy("mma", "load"),
    "no_store_wait": Racy("store", "stage"),
    "store_wait_plus_1": Racy("store", "stage"),
    "no_reuse_barrier": Racy("store", "stage"),
    "reuse_barrier_early": Racy("store", "stage"),
    "no_proxy_fence": Racy("stage", "store"),
    "proxy_fence_early": Racy("stage", "store"),
    "proxy_fence_global": Racy("stage", "store"),
    "no_staged_barrier": Racy("stage", "store"),
    "staged_barrier_early": Racy("stage", "store"),
    "staged_barrier_warp": Racy("stage", "store"),
    "no_final_wait": Disputed("the CTA exits under its TMA store, on which the manual is silent"),
    "no_init_barrier": _UNINITIALISED,
    "no_empty_wait": Racy("mma", "load"),
    "no_full_wait": Racy("load", "mma"),
}

_CLUSTER = {
    "original": Benign("unchanged"),
    "no_init_fence": _NO_INIT_FENCE,
    "start_barrier_relaxed": Benign("fence.mbarrier_init makes the relaxed arrival a release"),
    "no_proxy_fence": Benign("between a generic read and an async write it is info by design"),
    "empty_wait_cta": _ONLY_L1,
    "full_wait_cta": _ONLY_L1,
    "post_wait_cta": _ONLY_L1,
    "post_wait_relaxed": _ONLY_L1,
    "release_cta": _CUTLASS_RELEASE,
    "release_relaxed": _CUTLASS_RELEASE,
    "exit_barrier_relaxed": Disputed("the read has returned by then, but nothing releases it"),
    "no_syncwarp": Racy("read", "load"),
    "release_early": Racy("read", "load"),
    "post_early": Racy("post", "collect"),
    "post_cta": Racy("post", "collect"),
    "post_relaxed": Racy("post", "collect"),
    "no_post_wait": Racy("post", "collect"),
    "no_total_barrier": Racy("total", "pull"),
    "total_barrier_cta": Racy("total", "pull"),
    "total_barrier_relaxed": Racy("total", "pull"),
    "total_barrier_early": Racy("total", "pull"),
    "no_exit_barrier": Racy("pull", kinds=["access-after-exit"]),
    "exit_barrier_cta": Racy("pull", kinds=["access-after-exit"]),
    "release_own_only": Racy("read", "load"),
    "no_start_barrier": _UNINITIALISED,
    "start_barrier_cta": _UNINITIALISED,
    "no_empty_wait": Racy("read", "load"),
    "no_full_wait": Racy("load", "read"),
}

# In the order in which they run: those that can lose a phase, and so hang or fault, come last.
PIPELINES = {"gemm": _GEMM, "cluster": _CLUSTER}
