// The functions that stand in for the CUDA runtime's and PyTorch's.
//
// Each is exported only under non-default symbol versions. The loader binds calls to those, but
// dlsym does not see them, so a program that asks whether CUDA is loaded gets the true answer.
// The version also tells which major release of the runtime the caller was linked with.
#include <cstddef>

#include "host/notice/notice.h"
#include "host/notice/real_function.h"

namespace warplens::notice {
namespace {

constexpr int kCudaErrorNoDevice = 100;

template <typename... Arguments>
int call_runtime(const Symbol& symbol, const void* caller, Arguments... arguments) {
  const auto real = reinterpret_cast<int (*)(Arguments...)>(real_function(symbol, caller));
  // Only a weak reference gets here, in a program that has no CUDA and would not have called.
  if (real == nullptr) return kCudaErrorNoDevice;
  const int error = real(arguments...);
  if (error != 0) show();
  return error;
}

}  // namespace

struct Dim3 {
  unsigned x, y, z;
};

#define WL_ITEMS(...) __VA_ARGS__

#define WL_VERSIONED_HOOK(name, suffix, exported_version, version, parameters, arguments) \
  extern "C" [[gnu::visibility("default")]] int warplens_##name##suffix parameters {      \
    static constexpr Symbol kSymbol{#name, version};                                      \
    return call_runtime(kSymbol, __builtin_return_address(0), WL_ITEMS arguments);        \
  }                                                                                       \
  asm(".symver warplens_" #name #suffix ", " #name "@" exported_version)

#define WL_HOOK(name, ...)                                                             \
  WL_VERSIONED_HOOK(name, _any, "UNVERSIONED", nullptr, __VA_ARGS__);                  \
  WL_VERSIONED_HOOK(name, _11, "libcudart.so.11.0", "libcudart.so.11.0", __VA_ARGS__); \
  WL_VERSIONED_HOOK(name, _12, "libcudart.so.12", "libcudart.so.12", __VA_ARGS__);     \
  WL_VERSIONED_HOOK(name, _13, "libcudart.so.13", "libcudart.so.13", __VA_ARGS__)

/// With the variant for per-thread default streams.
#define WL_STREAM_HOOK(name, ...) \
  WL_HOOK(name, __VA_ARGS__);     \
  WL_HOOK(name##_ptsz, __VA_ARGS__)

#define WL_LAUNCH_HOOK(name)                                                                   \
  WL_STREAM_HOOK(                                                                              \
      name, (void* kernel, Dim3 grid, Dim3 block, void** values, size_t shared, void* stream), \
      (kernel, grid, block, values, shared, stream))

// NOLINTBEGIN(readability-identifier-naming)
WL_HOOK(cudaMalloc, (void** memory, size_t size), (memory, size));
WL_HOOK(cudaMallocManaged, (void** memory, size_t size, unsigned flags), (memory, size, flags));
WL_HOOK(cudaMallocPitch, (void** memory, size_t* pitch, size_t width, size_t height),
        (memory, pitch, width, height));
WL_STREAM_HOOK(cudaMallocAsync, (void** memory, size_t size, void* stream), (memory, size, stream));
WL_STREAM_HOOK(cudaLaunchKernelExC, (void* config, void* kernel, void** values),
               (config, kernel, values));
WL_LAUNCH_HOOK(cudaLaunchKernel);
WL_LAUNCH_HOOK(__cudaLaunchKernel);
// NOLINTEND(readability-identifier-naming)

#define WL_ENSURE_DEVICE "_ZN3c104cuda28device_count_ensure_non_zeroEv"

/// c10::cuda::device_count_ensure_non_zero(), which PyTorch calls only for real work. With no GPU
/// it throws, so the notice comes first.
extern "C" [[gnu::visibility("default")]] int warplens_ensure_device() {
  static constexpr Symbol kSymbol{WL_ENSURE_DEVICE, nullptr};
  const auto real =
      reinterpret_cast<int (*)()>(real_function(kSymbol, __builtin_return_address(0)));
  if (real == nullptr) return 0;
  show();
  return real();
}
asm(".symver warplens_ensure_device, " WL_ENSURE_DEVICE "@UNVERSIONED");

}  // namespace warplens::notice
