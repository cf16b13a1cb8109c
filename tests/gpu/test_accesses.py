"""The addresses and values recorded for each kind of access in programs/accesses.cu."""

import pytest

from tests.gpu.tracer import active_lanes, by_active_lane, facts, program

LOCAL, GENERIC, GLOBAL, SHARED = 1, 2, 3, 4
WARP = range(32)
INPUT = bytes((i * 37 + i // 256 + 11) & 0xFF for i in range(2048))

pytestmark = pytest.mark.xdist_group("accesses")


def words(offset, size=4):
    data = INPUT[offset : offset + size]
    return [int.from_bytes(data[i : i + 4], "little") for i in range(0, size, 4)]


class Kernel:
    def __init__(self, run, name):
        (self.trace,) = [trace for trace in run.traces if trace.summary.kernel == name]
        reported = facts(run.output)
        self.input, self.output, self.window = (
            reported[f"{name}.{part}"] for part in ("in", "out", "window")
        )

    def values_record(self, opcodes, address, lanes=WARP):
        """Checks that both modes saw one such access, and returns its mem_value_trace record."""
        expected = {lane: address(lane) for lane in lanes}
        for kind in ("mem_addr_trace", "mem_value_trace"):
            records = self.trace.records(kind, opcodes)
            seen = [by_active_lane(record, "addrs") for record in records]
            assert seen.count(expected) == 1, f"{kind} of {opcodes}: {expected} among {seen}"
        return records[seen.index(expected)]

    def expect(self, opcodes, address, value, *, space, is_load, size=4, lanes=WARP):
        record = self.values_record(opcodes, address, lanes)
        assert by_active_lane(record, "values") == {lane: value(lane) for lane in lanes}
        assert (record["mem_space"], record["access_size"]) == (space, size)
        assert is_load is None or record["is_load"] == is_load


@pytest.fixture(scope="module")
def run(module_tracer):
    return module_tracer.trace(program("kernels", "accesses"), "mem_addr_trace,mem_value_trace")


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16])
def test_global(run, size):
    kernel = Kernel(run, f"copy_{size}")
    common = {
        "value": lambda lane: words((2 * lane + 3) * size, size),
        "space": GLOBAL,
        "size": size,
        "lanes": [lane for lane in WARP if lane % 4 != 3],
    }
    kernel.expect("LDG", lambda lane: kernel.input + (2 * lane + 3) * size, is_load=True, **common)
    kernel.expect("STG", lambda lane: kernel.output + (lane + 1) * size, is_load=False, **common)


def own_word(lane):
    return words(4 * lane)


def mirrored_word(lane):
    return own_word(31 - lane)


def test_shared(run):
    kernel = Kernel(run, "through_shared")
    tile = kernel.window
    kernel.expect("STS", lambda lane: tile + 4 * lane, own_word, space=SHARED, is_load=False)
    kernel.expect(
        "LDS", lambda lane: tile + 4 * (31 - lane), mirrored_word, space=SHARED, is_load=True
    )


def test_local(run):
    kernel = Kernel(run, "through_local")

    def slot(lane):
        return kernel.window + lane % 8 * 4

    kernel.expect("STL", slot, own_word, space=LOCAL, is_load=False)
    kernel.expect("LDL", slot, own_word, space=LOCAL, is_load=True)


def test_generic(run):
    kernel = Kernel(run, "through_generic")

    def cell(lane):
        return (kernel.window if lane % 2 else kernel.output) + 4 * lane

    kernel.expect(r"ST\.", cell, own_word, space=GENERIC, is_load=False)
    kernel.expect(r"LD\.", cell, own_word, space=GENERIC, is_load=True)


def test_atomics_record_the_old_value_and_reductions_their_operand(run):
    kernel = Kernel(run, "atomics")

    def cell(lane):
        return kernel.output + 4 * lane

    def shared_cell(lane):
        return kernel.window + 4 * (31 - lane)

    kernel.expect("RED", cell, own_word, space=GLOBAL, is_load=None)
    kernel.expect("ATOMG", cell, own_word, space=GLOBAL, is_load=None)
    kernel.expect("ATOMS", shared_cell, mirrored_word, space=SHARED, is_load=None)


def test_matrix_load(run):
    kernel = Kernel(run, "load_matrix")
    kernel.expect(
        "LDSM",
        lambda lane: kernel.window + 16 * lane,
        lambda lane: [own_word(32 * matrix + lane)[0] for matrix in range(4)],
        space=SHARED,
        is_load=True,
        size=16,
    )


@pytest.mark.parametrize(
    ("name", "copied"), [("copy_async", lambda lane: lane % 5), ("copy_async_whole", lambda _: 4)]
)
def test_asynchronous_copy_with_and_without_zero_fill(run, name, copied):
    kernel = Kernel(run, name)
    filled = {lane: (words(16 * lane, 16)[: copied(lane)] + [0] * 4)[:4] for lane in WARP}
    for base in (kernel.window, kernel.input):
        record = kernel.values_record("LDGSTS", lambda lane, base=base: base + 16 * lane)
        assert by_active_lane(record, "values") == filled


def test_load_that_overwrites_its_own_address(run):
    kernel = Kernel(run, "chase_pointers")
    for hop in range(3):

        def link(lane, hop=hop):
            return kernel.output + 8 * (32 + (lane + hop) % 32)

        def next_link(lane, hop=hop):
            return [link(lane + 1, hop) & 0xFFFFFFFF, link(lane + 1, hop) >> 32]

        kernel.expect("LDG", link, next_link, space=GLOBAL, is_load=True, size=8)
    (load,) = [sass for sass in kernel.trace.sass if "LDG.E.64" in sass]
    assert f"[{load.split()[1].rstrip(',')}.64]" in load


def test_mbarrier_instructions_record_their_operand_or_their_result(run):
    kernel = Kernel(run, "through_mbarrier")

    def seen(opcodes):
        found = []
        for record in kernel.trace.records("mem_value_trace", opcodes):
            assert set(by_active_lane(record, "addrs").values()) == {kernel.window}
            assert (record["mem_space"], record["access_size"]) == (SHARED, 8)
            found.append((record["is_load"], by_active_lane(record, "values")))
        return found

    ((is_load, created),) = seen("SYNCS.EXCH")
    # The low word holds minus the count, from bit 1.
    assert (is_load, created[0][0]) == (False, -35 % 2**20 << 1)
    stores = [by_active_lane(r, "values") for r in kernel.trace.records("mem_value_trace", "STG")]
    first, *others = seen("SYNCS.ARRIVE")
    assert first[0]
    assert first[1] in stores
    assert others == [(False, {5: [operand, 0]}) for operand in (48, 2, 48)]
    assert seen("SYNCS.PHASECHK") == [(True, {lane: [done, 0] for lane in WARP}) for done in (0, 1)]
    assert len(kernel.trace.records("mem_addr_trace")) == len(
        kernel.trace.records("mem_value_trace")
    )


def test_warps_and_blocks_are_numbered_in_three_dimensions(tracer):
    grid, threads, warps = (4, 3, 2), 7 * 5 * 3, 4
    (trace,) = tracer.trace(program("kernels", "three_dimensions"), "mem_value_trace").traces
    assert (trace.metadata["grid"], trace.metadata["block"]) == (list(grid), [7, 5, 3])

    stored = []
    for record in trace.records("mem_value_trace", "STG"):
        for lane in active_lanes(record):
            (number,) = record["values"][lane]
            cta, thread = divmod(number, threads)
            assert record["cta"] == [cta % grid[0], cta // grid[0] % grid[1], cta // 12]
            assert (record["warp"], lane) == (cta * warps + thread // 32, thread % 32)
            stored.append(number)
    assert sorted(stored) == list(range(24 * threads))
