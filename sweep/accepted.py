"""The findings that are argued to be real. Any other error or warning fails the sweep."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Accepted:
    kernel: str  # Searched for in the demangled name.
    kinds: tuple[str, ...]
    sass: tuple[str, str]  # Searched for in the two instructions, in either order.
    argument: str

    def covers(self, kernel: str, kind: str, instructions: list[str]) -> bool:
        if kind not in self.kinds or len(instructions) != 2 or not re.search(self.kernel, kernel):
            return False
        orders = (instructions, instructions[::-1])
        return any(all(map(re.search, self.sass, order)) for order in orders)


ACCEPTED = (
    Accepted(
        kernel=r"sm90_xmma_fprop_implicit_gemm_.*_g8_",
        kinds=("read-after-write", "write-after-read"),
        sass=(r"\bSTS", r"\bHGMMA"),
        argument="One warp rewrites operand B, and only a wgmma.fence (WARPGROUP.ARRIVE) lies "
        "before the other warps' wgmma. By the PTX manual it orders only registers.",
    ),
)


def argument_for(kernel: str, kind: str, instructions: list[str]) -> str | None:
    covering = (entry for entry in ACCEPTED if entry.covers(kernel, kind, instructions))
    return next((entry.argument for entry in covering), None)
