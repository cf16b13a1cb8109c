// libc10_cuda.so with C10 defined, and otherwise the library that calls it.
#include <cstdint>
#include <cstdlib>

namespace c10::cuda {
int8_t device_count_ensure_non_zero();
}

#ifdef C10
int8_t c10::cuda::device_count_ensure_non_zero() {
  const char* devices = std::getenv("CUDA_VISIBLE_DEVICES");
  if (devices != nullptr && *devices == '\0') throw 42;
  return 3;
}
#else
extern "C" int lazy_init() {
  try {
    return c10::cuda::device_count_ensure_non_zero();
  } catch (const int thrown) {
    return -thrown;
  }
}
#endif
