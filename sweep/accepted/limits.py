"""What `check` is known to leave unchecked. Anything else that it leaves fails the sweep."""

# Searched for in the kernel's name, and in the reason.
KNOWN_LIMITS = (
    (r"^ncclDevKernel_SendRecv\(", r"instructions, and the limit is"),
    (r"sm90_xmma_dgrad_.*_strided_", r"UTMASTG has a tensor map whose global addresses are not"),
    (r"\bfind_colors_kernel<", r"more unordered accesses to its bytes than are remembered"),
)
