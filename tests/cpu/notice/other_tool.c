/* Another preloaded library that wraps cudaMalloc. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int cudaMalloc(long memory, long size) {
  int (*next)(long, long) = dlsym(RTLD_NEXT, "cudaMalloc");
  puts("the other tool");
  return next(memory, size);
}
