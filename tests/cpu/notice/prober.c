/* Has no CUDA, and looks for it in both usual ways. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

__attribute__((weak)) int cudaMalloc(void**, size_t);

int main(void) {
  void* memory = NULL;
  const int is_found = dlsym(RTLD_DEFAULT, "cudaMalloc") || dlsym(RTLD_NEXT, "cudaLaunchKernel");
  const int result = cudaMalloc ? cudaMalloc(&memory, 1) : -1;
  printf("dlsym=%d weak=%d\n", is_found, result);
}
