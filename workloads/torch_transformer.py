"""Training steps of a transformer in bf16, with FlashAttention and AdamW.

The first step is checked against fp32 on the CPU: the loss and every gradient of the `tiny` model,
and one sequence's gradient of the `small` one. Further steps must lower the loss.
"""

import argparse
import sys
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from steps import Steps, close, positive
from torch.nn.attention import SDPBackend, sdpa_kernel

HEAD_SIZE = 64
TOLERANCE = 0.1

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Model:
    vocabulary: int
    width: int
    layers: int
    batch: int
    learning_rate: float


MODELS = {
    "tiny": Model(vocabulary=512, width=128, layers=1, batch=2, learning_rate=0.01),
    # At a rate of 0.001, its first step overshoots and raises the loss.
    "small": Model(vocabulary=8192, width=512, layers=4, batch=8, learning_rate=0.0003),
}


def make_weights(model: Model) -> Weights:
    width = model.width
    shapes = {"embedding": (model.vocabulary, width)}
    for layer in range(model.layers):
        shapes[f"{layer}.qkv"] = (3 * width, width)
        shapes[f"{layer}.projection"] = (width, width)
        shapes[f"{layer}.up"] = (4 * width, width)
        shapes[f"{layer}.down"] = (width, 4 * width)
    shapes["head"] = (model.vocabulary, width)
    weights = {name: torch.randn(shape) / shape[1] ** 0.5 for name, shape in shapes.items()}
    for layer in range(model.layers):
        weights[f"{layer}.up_bias"] = torch.zeros(4 * width)
        for norm in ("attention", "mlp"):
            weights[f"{layer}.{norm}_scale"] = torch.ones(width)
            weights[f"{layer}.{norm}_shift"] = torch.zeros(width)
    return {name: weight.bfloat16() for name, weight in weights.items()}


def through_layer(x: torch.Tensor, weights: Weights, layer: int) -> torch.Tensor:
    batch, tokens, width = x.shape

    def weight(name: str) -> torch.Tensor:
        return weights[f"{layer}.{name}"]

    def normalised(x: torch.Tensor, norm: str) -> torch.Tensor:
        return F.layer_norm(x, (width,), weight(f"{norm}_scale"), weight(f"{norm}_shift"))

    qkv = F.linear(normalised(x, "attention"), weight("qkv"))
    q, k, v = qkv.view(batch, tokens, 3, -1, HEAD_SIZE).permute(2, 0, 3, 1, 4)
    attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + F.linear(attended.transpose(1, 2).flatten(2), weight("projection"))
    hidden = F.gelu(F.linear(normalised(x, "mlp"), weight("up"), weight("up_bias")))
    return x + F.linear(hidden, weight("down"))


def loss_of(model: Model, weights: Weights, text: torch.Tensor) -> torch.Tensor:
    x = F.embedding(text[:, :-1], weights["embedding"])
    for layer in range(model.layers):
        x = through_layer(x, weights, layer)
    logits = F.linear(x, weights["head"])
    return F.cross_entropy(logits.flatten(0, 1).float(), text[:, 1:].flatten())


def right_in_full(
    model: Model, initial: Weights, trained: Weights, text: torch.Tensor, loss: float
) -> bool:
    on_host = {name: weight.float().requires_grad_() for name, weight in initial.items()}
    expected = loss_of(model, on_host, text)
    expected.backward()
    correct = abs(loss - float(expected.detach())) < 0.05
    for name, weight in trained.items():
        correct &= close(weight.grad, on_host[name].grad, TOLERANCE)
        correct &= not torch.equal(weight.detach().cpu(), initial[name])
    return correct


def set_first_sequence_apart(text: torch.Tensor) -> None:
    """Gives it the even words, so that the gradient of their embeddings depends on it alone."""
    text[0] &= ~1
    text[1:] |= 1


def right_in_first_sequence(
    model: Model, initial: Weights, trained: Weights, text: torch.Tensor
) -> bool:
    """The embeddings' gradient has passed through every layer, forward and back."""
    on_host = {name: weight.float() for name, weight in initial.items()}
    on_host["embedding"].requires_grad_()
    (loss_of(model, on_host, text[:1]) / len(text)).backward()
    embedding = trained["embedding"]
    moved = not torch.equal(embedding.detach().cpu(), initial["embedding"])
    return moved and close(embedding.grad.cpu()[::2], on_host["embedding"].grad[::2], TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokens", type=int, nargs="?", default=128, help="in each sequence")
    parser.add_argument("steps", type=positive, nargs="?", help="time each; one by default")
    parser.add_argument("--model", choices=MODELS, default="tiny")
    parser.add_argument("--batch", type=positive, help="sequences; by default the model's")
    args = parser.parse_args()
    if args.tokens < 2:
        parser.error("tokens must be at least 2")
    model, sampled = MODELS[args.model], args.model != "tiny"

    torch.manual_seed(0)
    text = torch.randint(model.vocabulary, (args.batch or model.batch, args.tokens + 1))
    if sampled:
        set_first_sequence_apart(text)
    initial = make_weights(model)
    weights = {name: weight.cuda().requires_grad_() for name, weight in initial.items()}
    optimizer = torch.optim.AdamW(weights.values(), lr=model.learning_rate)

    def train() -> float:
        optimizer.zero_grad()
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            loss = loss_of(model, weights, text.cuda())
            loss.backward()
        optimizer.step()
        return float(loss.detach())

    steps = Steps(quiet=args.steps is None)
    loss = steps.run(train)
    if sampled:
        correct = right_in_first_sequence(model, initial, weights, text)
    else:
        correct = right_in_full(model, initial, weights, text, loss)
    later_losses = [steps.run(train) for _ in range(1, args.steps or 1)]
    if later_losses:
        correct &= min(later_losses) < loss
        loss = later_losses[-1]

    print(
        f"RESULT torch_transformer size={args.tokens} total_ms={sum(steps.times_ms):.3f} "
        f"loss={loss:.3f} check={'PASS' if correct else 'FAIL'}",
        flush=True,
    )
    return 0 if correct else 1


if __name__ == "__main__":
    sys.exit(main())
