"""One training step of a small transformer in bf16, with FlashAttention and AdamW.

The loss and the gradients are checked against the same step in fp32 on the CPU.
"""

import argparse
import sys
import time

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

VOCABULARY = 512
WIDTH = 128
HEADS = 2
BATCH = 2

Weights = dict[str, torch.Tensor]


def make_weights() -> Weights:
    shapes = {
        "embedding": (VOCABULARY, WIDTH),
        "qkv": (3 * WIDTH, WIDTH),
        "projection": (WIDTH, WIDTH),
        "up": (4 * WIDTH, WIDTH),
        "down": (WIDTH, 4 * WIDTH),
        "head": (VOCABULARY, WIDTH),
    }
    weights = {name: torch.randn(shape) / shape[1] ** 0.5 for name, shape in shapes.items()}
    weights["up_bias"] = torch.zeros(4 * WIDTH)
    for norm in ("attention", "mlp"):
        weights[f"{norm}_scale"] = torch.ones(WIDTH)
        weights[f"{norm}_shift"] = torch.zeros(WIDTH)
    return {name: weight.bfloat16() for name, weight in weights.items()}


def loss_of(weights: Weights, text: torch.Tensor) -> torch.Tensor:
    def normalised(x: torch.Tensor, norm: str) -> torch.Tensor:
        return F.layer_norm(x, (WIDTH,), weights[f"{norm}_scale"], weights[f"{norm}_shift"])

    x = F.embedding(text[:, :-1], weights["embedding"])
    qkv = F.linear(normalised(x, "attention"), weights["qkv"])
    q, k, v = qkv.view(BATCH, -1, 3, HEADS, WIDTH // HEADS).permute(2, 0, 3, 1, 4)
    attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + F.linear(attended.transpose(1, 2).flatten(2), weights["projection"])
    hidden = F.gelu(F.linear(normalised(x, "mlp"), weights["up"], weights["up_bias"]))
    logits = F.linear(x + F.linear(hidden, weights["down"]), weights["head"])
    return F.cross_entropy(logits.flatten(0, 1).float(), text[:, 1:].flatten())


def train(weights: Weights, text: torch.Tensor, optimizer: torch.optim.AdamW) -> float:
    loss = loss_of(weights, text)
    loss.backward()
    optimizer.step()
    return float(loss.detach())


def close(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    return bool((actual.cpu().float() - expected).norm() <= 0.1 * expected.norm())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=int, nargs="?", default=128, help="in each sequence")
    args = parser.parse_args()
    if args.tokens < 2:
        parser.error("tokens must be at least 2")

    torch.manual_seed(0)
    text = torch.randint(VOCABULARY, (BATCH, args.tokens + 1))
    initial = make_weights()
    on_host = {name: weight.float().requires_grad_() for name, weight in initial.items()}
    on_device = {name: weight.cuda().requires_grad_() for name, weight in initial.items()}
    expected = loss_of(on_host, text)
    expected.backward()
    optimizer = torch.optim.AdamW(on_device.values(), lr=0.01)

    start = time.perf_counter()
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        loss = train(on_device, text.cuda(), optimizer)
    torch.cuda.synchronize()
    total_ms = (time.perf_counter() - start) * 1e3

    correct = abs(loss - float(expected.detach())) < 0.05
    for name, weight in on_device.items():
        correct &= close(weight.grad, on_host[name].grad)
        correct &= not torch.equal(weight.detach().cpu(), initial[name])
    print(
        f"RESULT torch_transformer size={args.tokens} total_ms={total_ms:.3f} loss={loss:.3f} "
        f"check={'PASS' if correct else 'FAIL'}",
        flush=True,
    )
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
