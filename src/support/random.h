#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace warplens {

/// Not from std::random_device, which would make our binaries need glibc 2.36.
inline uint64_t random_seed() {
  uint64_t seed = 0;
  if (::getentropy(&seed, sizeof seed) == 0) return seed;
  return std::chrono::system_clock::now().time_since_epoch().count();
}

}  // namespace warplens
