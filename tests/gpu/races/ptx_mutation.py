"""Removes or weakens each wait, barrier and fence of a PTX kernel in turn."""

import re
from dataclasses import dataclass

_REMOVABLE = re.compile(
    r"(?:@!?%\w+\s+)?(?<![\w.])"
    r"((?:bar|barrier|fence|membar|wgmma\.fence|[\w.]+\.wait_(?:group|all))(?:\.[\w.:]+)?)"
    r"(?:\s[^;]*)?;"
)
_COUNTED = re.compile(r"([\w.]+\.wait_group[\w.]*)\s+(\d+)\s*;")
_PHASE_WAIT = re.compile(r"(mbarrier\.(?:try|test)_wait)\S*\s+([%\w]+)\s*,[^;]*;")
_LANDMARK = re.compile(r"shared|mbarrier|wgmma|cp\.async|\bbar(rier)?\.|fence|^\$L__BB|\bret;")


@dataclass(frozen=True)
class Mutant:
    name: str
    ptx: str
    context: str  # The change, between the nearest accesses or ordering instructions.


def _changes(line):
    """Yields (what, opcode, new line)."""
    if match := _REMOVABLE.search(line):
        yield "no", match[1], line.replace(match[0], "")
    if match := _COUNTED.search(line):
        yield "more", match[1], line.replace(match[0], f"{match[1]} {int(match[2]) + 1};")
    if match := _PHASE_WAIT.search(line):
        yield "no", match[1], line.replace(match[0], f"setp.eq.u32 {match[2]}, 0, 0;")


def _brief(line):
    return " ".join(line.split())[:70]


def _context(code, index, changed):
    before = [_brief(line) for line in code[:index] if _LANDMARK.search(line)][-2:]
    after = [_brief(line) for line in code[index + 1 :] if _LANDMARK.search(line)][:2]
    change = [f"- {_brief(code[index])}", *([f"+ {_brief(changed)}"] if changed.strip() else [])]
    return "\n".join([*(f"  {line}" for line in before), *change, *(f"  {line}" for line in after)])


def renamed(ptx, name):
    (entry,) = re.findall(r"\.entry\s+(\w+)", ptx)
    return re.sub(rf"(\.entry\s+){entry}\b", rf"\g<1>{name}", ptx)


def mutants(ptx, prefix):
    """Each is a kernel with a name of its own, as PREFIX_07_no_bar_sync."""
    lines = ptx.splitlines()
    code = ["" if line.lstrip().startswith(".") else line.partition("//")[0] for line in lines]
    found = []
    for index, line in enumerate(code):
        for what, opcode, changed in _changes(line):
            words = re.sub(r"\.sync\.aligned|\.shared::\w+", "", opcode).replace(".", "_")
            name = f"{prefix}_{len(found):02}_{what}_{words.replace('::', '_')}"
            text = "\n".join([*lines[:index], changed, *lines[index + 1 :], ""])
            found.append(Mutant(name, renamed(text, name), _context(code, index, changed)))
    return found
