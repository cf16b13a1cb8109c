"""Executes the SASS of vecadd and tiled_sgemm on the CPU, one thread at a time.

It shares nothing with the product, so what it computes is an oracle for recorded registers,
addresses and values. It knows only the instructions that those two kernels compile to.
"""

import itertools
import math
import operator
import re
import struct
from dataclasses import dataclass

WORD = 0xFFFFFFFF
INSTRUCTION_BYTES = 16
PARAMETERS_OFFSET = 0x210
COMPARISONS = {
    name.upper(): getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")
}


def float_bits(value):
    return struct.unpack("<I", struct.pack("<f", value))[0]


def as_float(bits):
    return struct.unpack("<f", struct.pack("<I", bits))[0]


def signed(word):
    return word - (word >> 31 << 32)


@dataclass(frozen=True)
class Instruction:
    guard: str
    name: str
    modifiers: list[str]
    operands: list[str]

    @staticmethod
    def parse(sass):
        text = sass.replace(".reuse", "").rstrip("; ")
        guard, mnemonic, operands = re.fullmatch(r"(?:@(\S+)\s+)?(\S+)\s*(.*)", text).groups()
        name, *modifiers = mnemonic.split(".")
        return Instruction(guard or "PT", name, modifiers, re.split(r"\s*,\s*", operands))

    @property
    def words(self):
        return 4 if "128" in self.modifiers else 2 if "64" in self.modifiers else 1


@dataclass
class Step:
    """One thread executing one instruction."""

    index: int
    registers: dict[str, int]  # Beforehand. Those that the simulator cannot know are absent.
    address: int | None = None
    values: list[int] | None = None


class Thread:
    def __init__(self, code, specials, constants, memories):
        self.steps = []
        self._code = code
        self._specials = specials
        self._constants = constants
        self._memories = memories
        self._registers = {"RZ": 0, "URZ": 0}
        self._predicates = {"PT": True}

    def run(self):
        """Yields at each barrier."""
        index = 0
        while True:
            instruction = self._code[index]
            index += 1
            if not self._predicate(instruction.guard):
                continue
            self.steps.append(Step(index - 1, dict(self._registers)))
            if instruction.name == "EXIT":
                return
            if instruction.name == "BAR":
                yield
            elif instruction.name == "BRA":
                index = int(instruction.operands[-1], 16) // INSTRUCTION_BYTES
            else:
                self._execute(instruction)

    def _predicate(self, text):
        return self._predicates[text.lstrip("!")] != text.startswith("!")

    def _read(self, text):
        if text.startswith("-"):
            return -self._read(text[1:]) & WORD
        return self._registers[text] if text[0] in "RU" else int(text, 0)

    def _read_words(self, text, count):
        return [self._read(name) for name in consecutive(text, count)]

    def _read_pair(self, text):
        low, high = self._read_words(text, 2)
        return high << 32 | low

    def _write(self, text, *words):
        for name, word in zip(consecutive(text, len(words)), words, strict=True):
            if word is None:
                self._registers.pop(name, None)
            else:
                self._registers[name] = word & WORD

    def _address(self, text):
        terms = text[text.rindex("[") + 1 : -1].split("+")
        return sum(self._read_pair(t[:-3]) if t.endswith(".64") else self._read(t) for t in terms)

    def _access(self, instruction):
        is_load = instruction.name.startswith("LD")
        data, where = instruction.operands if is_load else reversed(instruction.operands)
        memory = self._memories[instruction.name[2]]
        step = self.steps[-1]
        step.address = self._address(where)
        cells = range(step.address, step.address + 4 * instruction.words, 4)
        if is_load:
            step.values = [memory[cell] for cell in cells]
            self._write(data, *step.values)
        else:
            step.values = self._read_words(data, instruction.words)
            memory.update(zip(cells, step.values, strict=True))

    def _execute(self, instruction):
        read, write = self._read, self._write
        match [instruction.name, *instruction.modifiers], instruction.operands:
            case ["LDG" | "STG" | "LDS" | "STS", *_], _:
                self._access(instruction)
            case ["LDC" | "ULDC", *_], [result, where]:
                first = self._address(where)
                write(
                    result, *(self._constants.get(first + 4 * i) for i in range(instruction.words))
                )
            case ["S2R" | "S2UR"], [result, special]:
                write(result, self._specials[special])
            case ["MOV" | "UMOV"], [result, source]:
                write(result, read(source))
            case ["HFMA2", "MMA"], [result, "-RZ", "RZ", "0", "0"]:
                write(result, 0)
            case ["IMAD", "WIDE"], [result, a, b, c]:
                total = signed(read(a)) * signed(read(b)) + self._read_pair(c)
                write(result, total, total >> 32)
            case ((["IMAD"] | ["IMAD", "MOV" | "IADD" | "SHL", *_]), [result, a, b, c]):
                write(result, read(a) * read(b) + read(c))
            case ["LEA" | "ULEA"], [result, a, b, shift]:
                write(result, (read(a) << read(shift)) + read(b))
            case ["IADD3" | "UIADD3" | "VIADD"], [result, *terms]:
                carry = terms.pop(0) if terms[0].startswith("P") else "unused"
                total = sum(map(read, terms))
                self._predicates[carry] = total > WORD
                write(result, total)
            case ["IADD3", "X"], [result, a, b, c, *carries]:
                write(result, read(a) + read(b) + read(c) + sum(map(self._predicate, carries)))
            case ["ISETP", relation, "AND" | "OR" as joint], [result, "PT", a, b, other]:
                holds = COMPARISONS[relation](signed(read(a)), signed(read(b)))
                join = all if joint == "AND" else any
                self._predicates[result] = join([holds, self._predicate(other)])
            case ["FADD"], [result, a, b]:
                write(result, float_bits(as_float(read(a)) + as_float(read(b))))
            case ["FFMA"], [result, a, b, c]:
                write(result, float_bits(as_float(read(a)) * as_float(read(b)) + as_float(read(c))))
            case _:
                raise NotImplementedError(f"teach the simulator {instruction}")


def consecutive(register, count):
    prefix, number = re.fullmatch(r"(U?R)(\d+|Z)", register).groups()
    return [register if number == "Z" else f"{prefix}{int(number) + i}" for i in range(count)]


def coordinates(extent):
    return [point[::-1] for point in itertools.product(*map(range, reversed(extent)))]


def simulate(sass, grid, block, parameters, memory):
    """Runs a launch on `memory`, a dict of words by address. Returns steps by (warp, lane)."""
    code = [Instruction.parse(text) for text in sass]
    constants = {4 * axis: extent for axis, extent in enumerate([*block, *grid])}
    for i, (word,) in enumerate(struct.iter_unpack("<I", parameters)):
        constants[PARAMETERS_OFFSET + 4 * i] = word
    warps_per_block = math.ceil(math.prod(block) / 32)

    steps = {}
    for block_number, cta in enumerate(coordinates(grid)):
        memories = {"G": memory, "S": {}}
        running = []
        for number, tid in enumerate(coordinates(block)):
            specials = {"SR_CgaCtaId": 0}
            for axis, in_block, in_grid in zip("XYZ", tid, cta, strict=True):
                specials |= {f"SR_TID.{axis}": in_block, f"SR_CTAID.{axis}": in_grid}
            thread = Thread(code, specials, constants, memories)
            steps[block_number * warps_per_block + number // 32, number % 32] = thread.steps
            running.append(thread.run())
        while running:
            running = [thread for thread in running if next(thread, "exited") != "exited"]
    return steps
