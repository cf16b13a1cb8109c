/* A CUDA runtime that prints each call's arguments. It returns FAKE_ERROR, or else RESULT. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

static int finish(void) {
  const char* error = getenv("FAKE_ERROR");
  errno = EDOM;
  return error ? atoi(error) : RESULT;
}

#define FAKE(name, parameters, format, ...)                     \
  int name parameters {                                         \
    printf(#name " " format " errno=%d\n", __VA_ARGS__, errno); \
    return finish();                                            \
  }
#define FAKE_LAUNCH(name)                                                                         \
  FAKE(name, (long kernel, Dim3 g, Dim3 b, long values, long shared, long stream),                \
       "%ld %u %u %u %u %u %u %ld %ld %ld", kernel, g.x, g.y, g.z, b.x, b.y, b.z, values, shared, \
       stream)
#define FAKE3(name) FAKE(name, (long a, long b, long c), "%ld %ld %ld", a, b, c)

FAKE(cudaMalloc, (long a, long b), "%ld %ld", a, b)
FAKE(cudaMallocPitch, (long a, long b, long c, long d), "%ld %ld %ld %ld", a, b, c, d)
FAKE3(cudaMallocManaged)
FAKE3(cudaMallocAsync)
FAKE3(cudaMallocAsync_ptsz)
FAKE3(cudaLaunchKernelExC)
FAKE3(cudaLaunchKernelExC_ptsz)
FAKE_LAUNCH(cudaLaunchKernel)
FAKE_LAUNCH(cudaLaunchKernel_ptsz)
FAKE_LAUNCH(__cudaLaunchKernel)
FAKE_LAUNCH(__cudaLaunchKernel_ptsz)

int cudaGetDeviceCount(long count) { return finish(); }
int cudaSetDevice(long device) { return finish(); }
