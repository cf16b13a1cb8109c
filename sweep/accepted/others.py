"""Real findings in all other kernels."""

from sweep.accepted.entry import Accepted

_UNORDERED = ("read-after-write", "write-after-read", "write-after-write")

ACCEPTED: tuple[Accepted, ...] = (
    Accepted(
        kernel=r"^triton_per_fused_.*softmax",
        kinds=("write-after-read",),
        sass=(r"\bLDG", r"\bSTG"),
        argument="Two warps load the same row, and the first overwrites it in place with no "
        "barrier between. It does no harm, since the second stores nothing.",
    ),
    Accepted(
        kernel=r"\bgather_keep_from_mask\(",
        kinds=("write-after-read",),
        sass=(r"\bLDS", r"\bSTS"),
        argument="All threads read a word of the removal mask after a barrier, and its owner "
        "updates it before the next one.",
    ),
    Accepted(
        kernel=r"\bgatherKthValue<",
        kinds=("write-after-read", "read-after-write"),
        sass=(r"\bLDS", r"\bATOMS\.MIN"),
        argument="A plain load reads the best index so far as a loop's bound, while other warps "
        "lower it with atomics. Either value gives the same result.",
    ),
    Accepted(
        kernel=r"\bgatherMedian<",
        kinds=("write-after-write",),
        sass=(r"\bSTG", r"\bSTG"),
        argument="Each thread that finds the median stores its own index, so timing breaks ties.",
    ),
    Accepted(
        kernel=r"\bmultilabel_margin_loss_backward_kernel<",
        kinds=_UNORDERED,
        sass=(r"\bSTG", r"\b(LD|ST)G"),
        argument="Thread 0 updates a target's gradient after the last barrier, and then the thread "
        "that owns that element scales it. Either update can be lost.",
    ),
    Accepted(
        kernel=r"\bembedding_backward_feature_kernel<",
        kinds=("write-after-read",),
        sass=(r"\bLDS", r"\bSTS"),
        argument="Warps compare the last 32 indices of a batch of 1,024 after its last barrier, "
        "while the last warp stores the next batch's over them. A gradient can go to a wrong row.",
    ),
    Accepted(
        kernel=r"\bcsrgeam_windowBased_core<",
        kinds=_UNORDERED,
        sass=(r"\bSTS", r"\b(LD|ST)S"),
        argument="Lanes pass values through shared memory with no __syncwarp, also from one "
        "divergent branch to the next.",
    ),
    Accepted(
        kernel=r"\bcsrmv_v3_kernel<",
        kinds=("write-after-write",),
        sass=(r"\bSTS", r"\bSTS"),
        argument="Lanes store different partial sums to one word, even in a single instruction, "
        "and the manual does not say which store wins.",
    ),
    Accepted(
        kernel=r"\bsvd_music_kernel<",
        kinds=("read-after-write",),
        sass=(r"\bSTG", r"\bLDG"),
        argument="Each lane reads what its neighbour wrote to global memory, with no __syncwarp.",
    ),
    Accepted(
        kernel=r"\bspsm_v2_kernel<",
        kinds=("missing-fence",),
        sass=(r"\bSTG", r"\bLDG\.E(\.64|\.128)? "),
        argument="A warp polls a level's counter with volatile loads, and then reads that level's "
        "results with plain ones. Its only fence came before the poll.",
    ),
    Accepted(
        kernel=r"\bsgemm_largek_lds64<",
        kinds=("missing-fence",),
        sass=(r"\bSTG", r"\b(STG|LDG\.E\.STRONG)"),
        argument="CTAs take turns at the output by polling a counter, with no fence after the "
        "poll. Their loads are volatile, so no cache can serve them.",
    ),
    Accepted(
        kernel=r"\bgetrf_pivot<",
        kinds=("write-after-read", "read-after-write"),
        sass=(r"\bLDG\.E\.STRONG\.SYS", r"\bSTG\.E\.64 "),
        argument="The flag that other CTAs poll is set by a plain store, not a volatile one.",
    ),
    Accepted(
        kernel=r"\bgetrf_pivot<",
        kinds=("narrow-scope",),
        sass=(r"\bSTG.*\.STRONG\.SM", r"\bLDG.*\.STRONG\.SM"),
        argument="A plain store releases nothing, so the column behind that flag passes between "
        "CTAs in accesses that are strong only within one.",
    ),
)
