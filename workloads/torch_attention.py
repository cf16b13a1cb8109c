"""FlashAttention in bf16, through PyTorch's scaled_dot_product_attention.

`backward` runs the forward pass once, untimed. Inputs are made on the CPU, and the last head of
the last sequence is checked there in fp32.
"""

import argparse
import sys

import torch
import torch.nn.functional as F
from steps import Steps, close, positive
from torch.nn.attention import SDPBackend, sdpa_kernel

HEADS = 16
HEAD_SIZE = 64


def last_head(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().cpu()[-1, -1].float()


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v)


def attend_plainly(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    return F.softmax(q @ k.T / HEAD_SIZE**0.5, dim=-1) @ v


def forward(inputs: list[torch.Tensor], steps: Steps, launches: int) -> bool:
    on_device = [tensor.cuda() for tensor in inputs]
    for _ in range(launches):
        out = steps.run(lambda: attend(*on_device))
    return close(last_head(out), attend_plainly(*map(last_head, inputs)), 0.02)


def backward(inputs: list[torch.Tensor], steps: Steps, launches: int) -> bool:
    on_device = [tensor.cuda().requires_grad_() for tensor in inputs]
    out = attend(*on_device)
    # Any values serve as the output's gradient, and the queries are there already.
    upstream = on_device[0].detach()
    for _ in range(launches):
        gradients = steps.run(
            lambda: torch.autograd.grad(out, on_device, upstream, retain_graph=True)
        )
    on_host = [last_head(tensor).requires_grad_() for tensor in inputs]
    expected = torch.autograd.grad(attend_plainly(*on_host), on_host, last_head(inputs[0]))
    pairs = zip(gradients, expected, strict=True)
    return all(close(last_head(actual), wanted, 0.03) for actual, wanted in pairs)


def main() -> int:
    passes = {"forward": forward, "backward": backward}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("direction", choices=passes)
    parser.add_argument("tokens", type=positive, nargs="?", default=2048)
    parser.add_argument("launches", type=positive, nargs="?", default=2)
    parser.add_argument("--batch", type=positive, default=4)
    args = parser.parse_args()

    torch.manual_seed(0)
    # Laid out as a model's projections leave them, so that no kernel has to rearrange them.
    shape = (args.batch, args.tokens, HEADS, HEAD_SIZE)
    inputs = [torch.randn(shape).bfloat16().transpose(1, 2) for _ in range(3)]

    steps = Steps()
    correct = passes[args.direction](inputs, steps, args.launches)
    return steps.report(f"torch_attention_{args.direction}", args.tokens, correct)


if __name__ == "__main__":
    sys.exit(main())
