"""A small bf16 PyTorch step made of library kernels, run eagerly and then as a CUDA graph.

Each stage is timed and checked on its own against an fp32 CPU reference, so a failure
under a tracer names the kind of kernel that caused it.
"""

import argparse
import contextlib
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from steps import positive

WIDTH = 256
HEADS = 4


def attention(x: torch.Tensor, _weight: torch.Tensor) -> torch.Tensor:
    heads = x.view(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2)
    return F.scaled_dot_product_attention(heads, heads, heads)


EAGER_STAGES: dict[str, Callable[..., torch.Tensor]] = {
    "linear": F.linear,
    "softmax": lambda x, _weight: F.softmax(x, dim=-1),
    "layer_norm": lambda x, _weight: F.layer_norm(x, (WIDTH,)),
    "attention": attention,
}
STAGES = [*EAGER_STAGES, "graph"]


def graph_body(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return F.softmax(F.linear(x, weight), dim=-1)


def run_graph(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Captures graph_body on a zeroed input, then replays it twice on the real one."""
    static_x = torch.zeros(x.shape, dtype=x.dtype).cuda()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        graph_body(static_x, weight)  # cuBLAS must set up its workspace before capture
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        out = graph_body(static_x, weight)
    static_x.copy_(x)
    graph.replay()
    graph.replay()
    torch.cuda.synchronize()
    return out


def run_stage(
    name: str, host_inputs: list[torch.Tensor], device_inputs: list[torch.Tensor]
) -> tuple[float, bool]:
    """Returns the stage's wall time in ms, synchronisation included, and whether it was right."""
    on_device, on_host = (run_graph, graph_body) if name == "graph" else (EAGER_STAGES[name],) * 2
    start = time.perf_counter()
    out = on_device(*device_inputs)
    torch.cuda.synchronize()
    elapsed_ms = (time.perf_counter() - start) * 1e3
    expected = on_host(*(t.float() for t in host_inputs))
    error = (out.cpu().float() - expected).abs().max()
    return elapsed_ms, bool(error <= 0.03 * expected.abs().max())


def run_step(
    stages: list[str], host_inputs: list[torch.Tensor], device_inputs: list[torch.Tensor]
) -> tuple[float, bool]:
    step_ms, correct = 0.0, True
    for name in stages:
        elapsed_ms, ok = run_stage(name, host_inputs, device_inputs)
        print(f"STAGE {name} ms={elapsed_ms:.3f} check={'PASS' if ok else 'FAIL'}", flush=True)
        step_ms += elapsed_ms
        correct &= ok
    return step_ms, correct


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=int, nargs="?", default=256)
    parser.add_argument("steps", type=positive, nargs="?", help="time each; one by default")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES)
    parser.add_argument(
        "--profile", action="store_true", help="also run torch.profiler and require GPU events"
    )
    args = parser.parse_args()
    if args.tokens <= 0:
        parser.error("tokens must be positive")

    torch.manual_seed(0)
    host_inputs = [
        torch.randn(args.tokens, WIDTH).bfloat16(),
        (torch.randn(WIDTH, WIDTH) / 16).bfloat16(),
    ]
    device_inputs = [t.cuda() for t in host_inputs]

    total_ms, correct = 0.0, True
    with torch.profiler.profile() if args.profile else contextlib.nullcontext() as profiler:
        for _ in range(args.steps or 1):
            step_ms, ok = run_step(args.stages, host_inputs, device_inputs)
            if args.steps:
                print(f"TIME ms={step_ms:.4f}\nEND monotonic_s={time.monotonic():.4f}", flush=True)
            total_ms += step_ms
            correct &= ok
    if profiler is not None:
        gpu_events = sum(e.device_type == torch.autograd.DeviceType.CUDA for e in profiler.events())
        print(f"PROFILER gpu_events={gpu_events}", flush=True)
        correct &= gpu_events > 0

    check = "PASS" if correct else "FAIL"
    print(f"RESULT torch_mix size={args.tokens} total_ms={total_ms:.3f} check={check}", flush=True)
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
