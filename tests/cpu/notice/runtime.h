/* The runtime's functions, with numbers in place of pointers. */
#pragma once

typedef struct {
  unsigned x, y, z;
} Dim3;
typedef int Launch(long, Dim3, Dim3, long, long, long);
typedef int OfThree(long, long, long);

int cudaMalloc(long, long), cudaMallocPitch(long, long, long, long);
int cudaGetDeviceCount(long), cudaSetDevice(long);
OfThree cudaMallocManaged, cudaMallocAsync, cudaMallocAsync_ptsz;
OfThree cudaLaunchKernelExC, cudaLaunchKernelExC_ptsz;
Launch cudaLaunchKernel, cudaLaunchKernel_ptsz, __cudaLaunchKernel, __cudaLaunchKernel_ptsz;
