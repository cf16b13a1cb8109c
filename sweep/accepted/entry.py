"""One kind of finding in one family of kernels, with the argument that it is real."""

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
