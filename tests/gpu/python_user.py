"""A user's Triton kernels, for test_python.py, which runs this with the installed wheel.

usage: python_user.py regions | too_early | racy | correct
"""

import sys

import torch
import triton
import triton.language as tl

SIZE = 128


@triton.jit
def store_rows(source, target, STRIDE: tl.constexpr, SIZE: tl.constexpr):
    """With a STRIDE of 0, the blocks store different values to one row."""
    columns = tl.arange(0, SIZE)
    values = tl.load(source + tl.program_id(0) * SIZE + columns)
    tl.store(target + tl.program_id(0) * STRIDE + columns, values + 1)


def inputs():
    return torch.arange(4.0 * SIZE).cuda(), torch.zeros(4 * SIZE).cuda()


def racy():
    store_rows[(4,)](*inputs(), 0, SIZE)


def correct():
    source, target = inputs()
    store_rows[(4,)](source, target, SIZE, SIZE)
    assert torch.equal(target.cpu(), source.cpu() + 1)


def checked(body, **options):
    import warplens

    with warplens.check(raises=False, **options) as region:
        body()
    print(f"--- {body.__name__}\n{region.text}", flush=True)
    return region.status, region.report["summary"]["launches"]


def graphs():
    source, target = inputs()
    graph = torch.cuda.CUDAGraph()

    def capture_and_replay():
        with torch.cuda.graph(graph):
            store_rows[(4,)](source, target, SIZE, SIZE)
        graph.replay()

    def replay():
        graph.replay()

    assert checked(capture_and_replay, kernel_filters="store_rows") == (0, 1)
    source += 1
    graph.replay()
    assert torch.equal(target.cpu(), source.cpu() + 1)
    assert checked(replay, allow_no_kernel=True, kernel_filters="store_rows") == (3, 0)


def regions():
    import warplens

    warplens.init()
    ones = torch.ones(SIZE).cuda()

    def add():
        assert torch.equal((ones + ones).cpu(), torch.full((SIZE,), 2.0))

    for native in (racy, correct, add):  # So that their cubins are loaded before any region.
        native()
    assert checked(correct) == (0, 1)
    assert checked(racy) == (1, 1)
    racy()
    assert checked(add) == (0, 1)
    with warplens.trace("mem_addr_trace", output_dir="out", trace_format="wlt") as traced:
        correct()
    print(f"--- trace\n{traced.paths}", flush=True)
    (path,) = traced.paths
    # Each of the 4 warps of 4 blocks loads once and stores once.
    accesses = [record["sass"] for record in warplens.read(path)]
    assert [sum(opcode in sass for sass in accesses) for opcode in ("LDG", "STG")] == [16, 16]
    assert checked(racy, memory="shared") == (0, 1)
    assert checked(racy) == (1, 1)
    graphs()


def too_early():
    import warplens

    assert torch.cuda.is_available()
    with warplens.check():
        print("the block ran")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
