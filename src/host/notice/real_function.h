// Finds the function that a call would have reached without this library.
#pragma once

namespace warplens::notice {

struct Symbol {
  const char* name;
  const char* version;  ///< The one that the caller asked for, as "libcudart.so.13"; or null.
};

/// Null if nothing else defines it. The answer depends on the `caller`'s address, since Python's
/// extensions may each have a private copy of the CUDA runtime, which alone knows their kernels.
/// After the first call from an object it takes no lock. `symbol` must be static. Keeps errno.
void* real_function(const Symbol& symbol, const void* caller);

}  // namespace warplens::notice
