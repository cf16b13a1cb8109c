"""Inputs made on the CPU, so that only the kernels under test run on the GPU."""

import torch


def normal(*shape, dtype=torch.float32):
    return torch.randn(*shape).to(dtype).cuda()


def positive(*shape, dtype=torch.float32):
    return (torch.rand(*shape) + 0.5).to(dtype).cuda()


def integers(limit, *shape, dtype=torch.int64):
    return torch.randint(0, limit, shape).to(dtype).cuda()


def channels_last(*shape, dtype):
    return torch.randn(*shape).to(dtype).contiguous(memory_format=torch.channels_last).cuda()


def with_gradients(function, *inputs):
    """The function's result, followed by the gradients of its inputs."""
    inputs = [tensor.requires_grad_() for tensor in inputs]
    result = function(*inputs)
    upstream = normal(*result.shape, dtype=result.dtype)
    return [result, *torch.autograd.grad(result, inputs, upstream)]
