/* A driver that sees no device. */
#include <string.h>

int cuInit(unsigned flags) { return 100; }

int cuDriverGetVersion(int* version) {
  *version = 99000;
  return 0;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, long flags, int* status) {
  *function = cuInit;
  if (strcmp(name, "cuDriverGetVersion") == 0) *function = cuDriverGetVersion;
  if (strcmp(name, "cuGetProcAddress") == 0) *function = cuGetProcAddress_v2;
  return 0;
}
