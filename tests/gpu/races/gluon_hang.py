"""A Gluon kernel that copies one tile with TMA, and a twin that expects twice its bytes.

usage: gluon_hang.py buggy|fixed
"""

import faulthandler
import os
import sys

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

SHAPE = [32, 32]


@gluon.jit
def gluon_copy(source, target, TILES: gl.constexpr):
    tile = gl.allocate_shared_memory(source.dtype, source.block_type.shape, source.layout)
    full = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(full, count=1)
    mbarrier.expect(full, TILES * source.block_type.nbytes)
    tma.async_copy_global_to_shared(source, [0, 0], full, tile)
    mbarrier.wait(full, phase=0)  # @hang
    mbarrier.invalidate(full)
    tma.async_copy_shared_to_global(target, [0, 0], tile)
    tma.store_wait(pendings=0)


def main():
    tiles = {"buggy": 2, "fixed": 1}[sys.argv[1]]
    source = torch.rand(SHAPE)
    tensors = [source.cuda(), torch.zeros(SHAPE).cuda()]
    layout = gl.NVMMASharedLayout.get_default_for(SHAPE, gl.float32)
    descriptors = [TensorDescriptor.from_tensor(tensor, SHAPE, layout) for tensor in tensors]
    gluon_copy[(1,)](*descriptors, tiles, num_warps=4)
    faulthandler.dump_traceback_later(float(os.environ.get("CASE_TIMEOUT_S", "3")), exit=True)
    torch.cuda.synchronize()
    faulthandler.cancel_dump_traceback_later()
    assert torch.equal(tensors[1].cpu(), source)
    print("PASS gluon_copy", flush=True)


if __name__ == "__main__":
    main()
