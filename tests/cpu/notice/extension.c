/* A Python extension with a runtime of its own. */
#include "runtime.h"

int probe(void) { return cudaGetDeviceCount(0); }
int allocate(void) { return cudaMalloc(1, 2); }
