"""tma_trace gives what the program asked of the tensor memory accelerator."""

import itertools
import json
import re

from bench import process, product
from tests.gpu.tracer import facts, opcode, program, succeeded

TMA_USERS = [product.PYTHON, product.ROOT / "tests/gpu/libraries/tma_users.py"]
PROMOTIONS = ["NONE", "L2_64B", "L2_128B", "L2_256B"]
FILLS = ["NONE", "NAN_REQUEST_ZERO_FMA"]
FLOAT16, FLOAT32, SWIZZLE_128B = 6, 7, 3


def transfers(trace):
    """(opcode, desc_addr, tma_transfer_info) of each record."""
    return [
        (
            opcode(trace.sass[each["opcode_id"]]),
            int(each["desc_addr"], 16),
            each["tma_transfer_info"],
        )
        for each in trace.records("tma_trace")
    ]


def padded(numbers, size):
    return numbers + [0] * (size - len(numbers))


def outside(asked):
    axes = zip(asked["coords"], asked["box_dim"], asked["element_strides"], strict=True)
    return sum(
        not all(0 <= at < size for at, size in zip(point, asked["global_dim"], strict=True))
        for point in itertools.product(*(range(at, at + box, step) for at, box, step in axes))
    )


def analyze(what, trace):
    command = [product.WARPLENS, "analyze", what, trace.path, "--format", "json"]
    return json.loads(succeeded(process.run(command)))


def test_tiles_equal_the_arguments_of_the_driver(tracer):
    run = tracer.trace(program("tma", "tiles"), "tma_trace")
    run.assert_complete()
    asked_for = [json.loads(line) for line in re.findall(r"TRANSFER (.*)", run.output)]
    assert len(asked_for) == 5
    for asked, trace in zip(asked_for, run.traces, strict=True):
        found = transfers(trace)
        expected = ["UTMAPF", "UTMALDG", "UTMASTG"][: 2 if asked["coords"][0] < 0 else 3]
        assert [name.split(".")[0] for name, _, _ in found] == expected
        for name, address, info in found:
            tensor, tiled = info["tensor"], info["tensor"]["tiled"]
            assert address == int(tiled["global_address"], 16) == facts(run.output)["tensor"]
            assert tiled["rank"] == tensor["dim"] == len(asked["coords"])
            for key in ("global_dim", "global_strides", "box_dim", "element_strides"):
                assert tiled[key] == padded(asked[key], len(tiled[key])), key
            for key in ("data_type_id", "swizzle_id"):
                assert tiled[key] == asked[key], key
            assert tiled["l2_promotion"].endswith(PROMOTIONS[asked["promotion"]])
            assert tiled["oob_fill"].endswith(FILLS[asked["fill"]])
            assert tensor["coords"] == padded(asked["coords"], 5)
            assert tensor["oob_transfer_count"] == outside(asked)
            assert info["byte_count"] == asked["bytes"]
            assert info["is_prefetch"] == name.startswith("UTMAPF")
        assert found[1][2]["dst"]["data_address"] == asked["data"]
        assert found[1][2]["dst"]["mbar_address"] == asked["mbar"]
        assert all(info["src"]["data_address"] == asked["data"] for _, _, info in found[2:])


def test_bulk_copies_multicast_and_reductions(tracer):
    run = tracer.trace(program("tma", "bulk"), "tma_trace")
    data = facts(run.output)["data"]
    found = transfers(run.of_kernel("bulk"))
    assert [
        (name[:6], address - data, info["byte_count"], info["multicast_cta_mask"])
        for name, address, info in found
    ] == [
        ("UBLKPF", 16, 64, 0),
        ("UBLKCP", 32, 1904, 3),
        ("UBLKCP", 4096, 128, 0),
        ("UBLKRE", 8192, 256, 0),
    ]
    assert found[1][2]["dst"]["data_address_cluster_cta_id"] == 1


def test_im2col(tracer):
    ((_, _, info),) = transfers(
        tracer.trace(program("tma", "im2col"), "tma_trace").of_kernel("im2col")
    )
    assert (info["byte_count"], info["tensor"]["coords"]) == (2 * 8 * 300, [0, 2, 1, 0, 0])


def test_triton_matmul(tracer):
    command = [product.PYTHON, product.WORKLOADS / "triton_matmul.py", 256, 1]
    trace = tracer.trace(command, "tma_trace", limit_s=120).of_kernel("matmul_tma")
    found = transfers(trace)
    assert len(found) == 16 * (2 * 4 + 1)
    for _, _, info in found:
        tiled = info["tensor"]["tiled"]
        assert (tiled["data_type_id"], tiled["swizzle_id"]) == (FLOAT16, SWIZZLE_128B)
        assert (tiled["global_dim"][:2], tiled["global_strides"][0]) == ([256, 256], 512)
        assert tiled["box_dim"][:2] == [64, 64]
    stored = {tuple(info["tensor"]["coords"][:2]) for name, _, info in found if "STG" in name}
    assert stored == set(itertools.product(range(0, 256, 64), repeat=2))
    assert [each["inferred_block_shape"] for each in analyze("tma", trace)["descriptors"]] == [
        [64, 64]
    ] * 3


def test_map_built_on_the_device(tracer):
    run = tracer.trace([*TMA_USERS, "device_map"], "tma_trace", limit_s=120)
    load, store = transfers(run.of_kernel("double_tile"))
    for _, address, info in (load, store):
        tiled = info["tensor"]["tiled"]
        assert (address, tiled["data_type_id"]) == (facts(run.output)["data"], FLOAT32)
        assert (tiled["global_dim"][:2], tiled["global_strides"][0]) == ([96, 48], 384)
        assert (tiled["box_dim"][:2], info["tensor"]["coords"][:2]) == ([32, 16], [32, 16])


def test_cublas_gemm_is_recovered(tracer, figures):
    env = {"CUTRACER_INSTR_CATEGORIES": "mma,tma"}
    run = tracer.trace([*TMA_USERS, "gemm"], "reg_trace,tma_trace", env=env, limit_s=120)
    trace = run.of_kernel("nvjet")
    tma, mma = analyze("tma", trace), analyze("mma", trace)
    figures.add(kernel=trace.summary.kernel, tma=tma["descriptors"], mma=mma["mmas"])

    # The kernel's name states its tile, as in nvjet_sm90_tst_128x64_64x8: M x N, then K x stages.
    m, n, k = map(int, re.search(r"_(\d+)x(\d+)_(\d+)x", trace.summary.kernel).groups())
    assert len(tma["descriptors"]) == 3
    for tensor in tma["descriptors"]:
        assert (tensor["element_size"], tensor["global_dim"][:2]) == (2, [1024, 1024])
        if "load" in tensor["operations"]:
            assert k in tensor["inferred_block_shape"]
    for form in mma["mmas"]:
        assert {form["a"]["type"].lower(), form["b"]["type"].lower()} == {"bf16"}
        assert form["accumulator_type"].lower() == "f32"
        assert sorted((form["cta_tile"]["m"], form["cta_tile"]["n"])) == sorted((m, n))
    # Each of a warpgroup's four warps executes the instruction.
    volume = sum(form["total_ops"] * form["m"] * form["n"] * form["k"] for form in mma["mmas"])
    assert volume == 4 * 1024**3
