"""Cases for the sweep that do, with recordings, what the runtime does on a GPU."""

import itertools
import json
import os
import shutil
import signal
import sys
import time
from array import array
from pathlib import Path

from sweep.outputs import Array

RECORDED = Path(__file__).parents[1] / "recorded"
FINDINGS = json.loads((RECORDED / "delays/named_bar_handoff/findings.json").read_text())
RACE = FINDINGS["findings"][0]
RESULTS = os.environ.get("WARPLENS_RESULTS_DIR")
WAY = "check" if RESULTS else "trace" if "WARPLENS_INSTRUMENT" in os.environ else "native"
TRACES = os.environ.get("WARPLENS_SAVE_TRACES" if RESULTS else "WARPLENS_OUTPUT_DIR")
calls = itertools.count()


def reset():
    pass


def to_array(value):
    return Array(array("d", [value]).tobytes(), 1e-3)


def journal(**line):
    if RESULTS:
        with (Path(RESULTS) / "process-1").open("a") as file:
            print(json.dumps({"count": 1, **line}), file=file)


def launch(kernel="warp_reduce_fixed", value=1.0):
    if TRACES:
        shutil.copy(RECORDED / f"races/{kernel}.wlt", f"{TRACES}/kernel_0_iter0_{kernel}.wlt")
    journal(checked=kernel)
    return value


def edited_launch(value=1.0, sass="NOP ;", **manifest):
    """A launch of a kernel with one instruction."""
    (recorded,) = RECORDED.glob("reg_trace/*.manifest.json")
    if WAY == "trace":
        trace = Path(TRACES) / "kernel_0_iter0_edited.ndjson"
        header = {"type": "kernel_metadata", "mangled_name": "edited", "unmangled_name": "edited"}
        header |= {"kernel_checksum": "e", "instructions": {"0": {"sass": sass}}}
        record = {"type": "opcode_only", "opcode_id": 0, "pc": "0x0", "cta": [0, 0, 0], "warp": 0}
        record |= {"timestamp": 1, "trace_index": 0, "grid_launch_id": 0, "ctx": "0x1"}
        lines = [header] if manifest else [header, record]
        trace.write_text("".join(json.dumps(line) + "\n" for line in lines))
        manifest |= {"bytes": trace.stat().st_size, "records": len(lines) - 1}
        manifest |= {"records_by_type": {"opcode_only": 1} if len(lines) > 1 else {}}
        manifest |= {"instructions": {"pc": [0], "function": [0], "file": [0], "line": [0]}}
        whole = json.loads(recorded.read_text()) | manifest
        whole.pop("call_sites", None)
        Path(f"{trace}.manifest.json").write_text(json.dumps(whole))
        (Path(TRACES) / "kernel_e_edited.cubin").write_bytes(b"its code")
    journal(checked="edited")
    return value


def racy():
    journal(finding=RACE)
    return launch("named_bar_handoff_buggy")


def grouped_convolution():
    pairs = zip(
        RACE["sides"], ["STS [R0], R1 ;", "HGMMA.64x8x16.F32 R0, gdesc[UR4] ;"], strict=True
    )
    sides = [side | {"sass": sass} for side, sass in pairs]
    journal(finding=RACE | {"kernel": "sm90_xmma_fprop_implicit_gemm_f16_g8_x", "sides": sides})
    return launch()


def unchecked():
    journal(kernel="warp_reduce_fixed", unchecked="FOO is not known")
    return launch()


def known_limit():
    journal(kernel="ncclDevKernel_SendRecv(args)", unchecked="9 instructions, and the limit is 8")
    return launch() if WAY == "trace" else 1.0


def cut_trace():
    value = launch()
    for path in Path(TRACES).iterdir() if WAY == "trace" else []:
        if path.suffix == ".wlt":
            path.write_bytes(path.read_bytes()[:-30])
    return value


def crash_in(way):
    if way == WAY:
        os.kill(os.getpid(), signal.SIGKILL)
    return launch()


def garbled():
    if WAY == "trace":
        (Path(TRACES) / "kernel_0_iter0_garbled.wlt").write_bytes(b"garbled")
    return launch()


def fault():
    launch("war_tile_loop_fixed")
    if WAY == "trace":
        sys.exit("an illegal address")
    return 1.0


def bad_reply():
    Path(sys.argv[2]).write_text("not JSON\n")
    return 1.0


def hang_in(way):
    time.sleep(600 if way == WAY else 0)
    return launch()


CASES = {
    "good_first": launch,
    "racy": racy,
    "crash_native": lambda: crash_in("native"),
    "crash_trace": lambda: crash_in("trace"),
    "crash_check": lambda: crash_in("check"),
    "fault": fault,
    "garbled": garbled,
    "bad_reply": bad_reply,
    "hang": lambda: hang_in("trace"),
    "raises": lambda: 1 / 0,
    "changed": lambda: launch(value=1.0 + 1e-6 * (WAY == "check")),
    "noisy": lambda: launch(value=1.0 + 1e-7 * next(calls)),
    "noisy_and_wrong": lambda: launch(value=1.0 + 1e-7 * next(calls) + (WAY == "trace")),
    "atomic": lambda: edited_launch(
        1.0 + 1e-6 * (WAY == "trace"), "REDG.E.ADD.F32.FTZ.RN [R2], R5 ;"
    ),
    "integer_atomic": lambda: edited_launch(1.0 + 1e-6 * (WAY == "trace"), "REDG.E.ADD [R2], R5 ;"),
    "fallback": lambda: edited_launch(state="native", reason="its block no longer fits"),
    "unchecked": unchecked,
    "unseen": lambda: launch() if WAY == "trace" else 1.0,
    "known_limit": known_limit,
    "cut_trace": cut_trace,
    "grouped": grouped_convolution,
    "idle": lambda: 1.0,
    "good_last": lambda: [launch(), launch("war_tile_loop_fixed")],
}
