"""cuBLAS, cuDNN, cuFFT and FlashAttention, as PyTorch calls them."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from tests.gpu.libraries.inputs import channels_last, integers, normal, positive, with_gradients

BF16, FP16, FP32, FP64 = torch.bfloat16, torch.float16, torch.float32, torch.float64


def gemm(dtype, m=128, n=128, k=128, tf32=False):
    def step():
        torch.backends.cuda.matmul.allow_tf32 = tf32
        return normal(m, k, dtype=dtype) @ normal(k, n, dtype=dtype)

    return step


def fp8_gemm():
    a, b = (normal(128, 128, dtype=torch.float8_e4m3fn) for _ in range(2))
    scale = torch.tensor(1.0).cuda()
    return torch._scaled_mm(a, b.T, scale_a=scale, scale_b=scale, out_dtype=BF16)


def int8_gemm():
    a, b = (integers(100, 128, 128, dtype=torch.int8) for _ in range(2))
    return torch._int_mm(a, b.T)


CUBLAS_NARROW = {
    "bf16": gemm(BF16),
    "bf16_wide": gemm(BF16, 1024, 1024, 128),
    "bf16_deep": gemm(BF16, 64, 64, 4096),
    "bf16_unaligned": gemm(BF16, 67, 45, 99),
    "bf16_with_bias": lambda: F.linear(
        *(normal(*s, dtype=BF16) for s in [(96, 64), (80, 64), (80,)])
    ),
    "fp16": gemm(FP16, 256, 192, 128),
    "fp16_batched": lambda: normal(4, 64, 64, dtype=FP16) @ normal(4, 64, 64, dtype=FP16),
    "fp8": fp8_gemm,
    "int8": int8_gemm,
}

CUBLAS_WIDE = {
    "tf32": gemm(FP32, tf32=True),
    "fp32": gemm(FP32),
    "fp32_tiny": gemm(FP32, 9, 7, 33),
    "fp32_batched": lambda: normal(4, 48, 48) @ normal(4, 48, 48),
    "fp64": gemm(FP64, 96, 96, 96),
    "complex64": gemm(torch.complex64, 48, 48, 48),
    "complex128": gemm(torch.complex128, 48, 48, 48),
    "matrix_vector": lambda: normal(128, 128) @ normal(128),
    "transposed_matrix_vector": lambda: normal(128, 128, dtype=FP64).T @ normal(128, dtype=FP64),
    "dot": lambda: normal(5000) @ normal(5000),
}


def convolution(dtype, channels=32, size=3, make=normal, gradients=False, tf32=False, **options):
    def step():
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.allow_tf32 = tf32
        image = make(1, channels, 12, 12, dtype=dtype)
        weight = make(32, channels // options.get("groups", 1), size, size, dtype=dtype)
        if gradients:
            return with_gradients(lambda x, w: F.conv2d(x, w, **options), image, weight)
        return F.conv2d(image, weight, **options)

    return step


CUDNN = {
    "fp16": convolution(FP16),
    "bf16_channels_last": convolution(BF16, 64, make=channels_last, padding=1),
    "fp16_gradients": convolution(FP16, make=channels_last, gradients=True),
    "fp16_grouped": convolution(FP16, make=channels_last, groups=4),
    "fp32": convolution(FP32, 8, stride=2),
    "tf32": convolution(FP32, make=channels_last, tf32=True),
    "fp64": convolution(FP64, 4),
    "batch_norm": lambda: with_gradients(
        lambda x, w, b: F.batch_norm(x, normal(8), positive(8), w, b, training=True),
        *(normal(*shape) for shape in [(2, 8, 12, 12), (8,), (8,)]),
    ),
}


def attention(backend, dtype, tokens, head_size, causal=False, gradients=False):
    def step():
        def attend(*qkv):
            return F.scaled_dot_product_attention(*qkv, is_causal=causal)

        qkv = [normal(1, 2, tokens, head_size, dtype=dtype) for _ in range(3)]
        with sdpa_kernel(backend):
            return with_gradients(attend, *qkv) if gradients else attend(*qkv)

    return step


CUDNN_ATTENTION = {
    "fp16": attention(SDPBackend.CUDNN_ATTENTION, FP16, 256, 64),
    "bf16_causal": attention(SDPBackend.CUDNN_ATTENTION, BF16, 128, 128, causal=True),
}

FLASH_ATTENTION = {
    "fp16": attention(SDPBackend.FLASH_ATTENTION, FP16, 128, 64),
    "bf16_causal": attention(SDPBackend.FLASH_ATTENTION, BF16, 100, 128, causal=True),
    "fp16_split_keys": attention(SDPBackend.FLASH_ATTENTION, FP16, 512, 64),
    # One block of keys, so each gradient receives a single atomic addition.
    "fp16_gradients": attention(SDPBackend.FLASH_ATTENTION, FP16, 64, 32, gradients=True),
    "memory_efficient": attention(SDPBackend.EFFICIENT_ATTENTION, FP32, 64, 32),
}


def signal(*shape, dtype=torch.complex64):
    return torch.randn(*shape, dtype=dtype).cuda()


CUFFT = {
    "complex_256": lambda: torch.fft.fft(signal(4, 256)),
    "complex_4096": lambda: torch.fft.fft(signal(4096)),
    "complex_65536": lambda: torch.fft.fft(signal(65536)),
    "complex_243": lambda: torch.fft.fft(signal(4, 243)),
    "complex_1000": lambda: torch.fft.fft(signal(2, 1000)),
    "prime_length": lambda: torch.fft.fft(signal(2, 1009)),
    "double_512": lambda: torch.fft.fft(signal(2, 512, dtype=torch.complex128)),
    "real_to_complex": lambda: torch.fft.rfft(normal(4, 512)),
    "complex_to_real": lambda: torch.fft.irfft(torch.fft.rfft(torch.randn(4, 128)).cuda()),
    "two_dimensions": lambda: torch.fft.fft2(signal(64, 32)),
}
