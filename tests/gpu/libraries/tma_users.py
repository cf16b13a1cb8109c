"""Kernels that use TMA: a Triton kernel that builds its map on the device, or a cuBLAS GEMM."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def double_tile(data, rows, columns):
    tiles = tl.make_tensor_descriptor(data, [rows, columns], [columns, 1], [16, 32])
    tiles.store([16, 32], tiles.load([16, 32]) * 2)


def device_map():
    triton.set_allocator(
        lambda size, _align, _stream: torch.empty(size, dtype=torch.int8, device="cuda")
    )
    data = torch.ones(48, 96).cuda()
    double_tile[(1,)](data, *data.shape)
    print(f"FACT data {data.data_ptr()}")
    assert data.cpu().sum() == 48 * 96 + 16 * 32


def gemm():
    ones = torch.ones(1024, 1024, dtype=torch.bfloat16).cuda()
    assert ((ones @ ones).cpu() == 1024).all()


{"device_map": device_map, "gemm": gemm}[sys.argv[1]]()
