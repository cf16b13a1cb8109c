// Tells whether something other than the GPU's own kernels can write an address.
#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <optional>

#include "runtime/driver.h"

namespace warplens::runtime {

/// For one thread. Another asks the driver, whose lock a stuck call of the program's may hold.
class FlagMemory {
 public:
  explicit FlagMemory(const Driver& driver) : driver_(driver) {}

  /// Whether it is host, managed or another GPU's memory.
  bool is_external(CUcontext context, uint64_t address);

  /// An address may be freed and given out again.
  void forget() { known_.clear(); }

 private:
  std::optional<bool> ask_driver(CUcontext context, uint64_t address);

  const Driver& driver_;
  std::map<uint64_t, bool> known_;  ///< By page.
  std::future<std::optional<bool>> answer_;
};

}  // namespace warplens::runtime
