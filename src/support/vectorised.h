#pragma once

/// For a function that loops over lanes or agents: it and all that it calls are also compiled for
/// AVX2, and the loader picks the version that the processor can run.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define WL_VECTORISED [[gnu::target_clones("avx2", "default"), gnu::flatten]]
#else
#define WL_VECTORISED
#endif
