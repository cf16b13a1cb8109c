// Typed questions to cuda-gdb about a stopped GPU.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "debugger/console.h"
#include "debugger/mi.h"

namespace warplens::debugger {

using Dim3 = std::array<uint32_t, 3>;

struct RunningKernel {
  uint32_t number = 0;  ///< cuda-gdb's.
  uint32_t device = 0;
  uint64_t launch = 0;  ///< On its device.
  Dim3 grid{};
  Dim3 block{};
  std::string invocation;
};

/// The lanes of one warp that are at one address.
struct LanesAt {
  Dim3 cta{};
  uint32_t warp = 0;  ///< In its CTA.
  uint32_t lanes = 0;
  uint64_t address = 0;
};

struct Focus {
  uint32_t sm = 0;
  uint32_t slot = 0;  ///< cuda-gdb's `Wp`.
  Dim3 cluster{1, 1, 1};
};

/// Decimal with or without a sign, or hexadecimal after 0x.
std::optional<uint64_t> parse_number(std::string_view text);
Dim3 coordinates_of(uint64_t index, const Dim3& shape);

class Inspector {
 public:
  explicit Inspector(Console& console) : console_(console) {}

  Console& console() { return console_; }
  Result<MiValue> ask(const std::string& mi_command);

  Result<std::vector<RunningKernel>> kernels();
  Result<uint32_t> architecture(uint32_t device);
  /// Every live lane, by CTA and warp.
  Result<std::vector<LanesAt>> lanes(const RunningKernel& kernel);

  /// Later reads are those of the first of these lanes.
  Result<Focus> focus(const RunningKernel& kernel, const LanesAt& lanes);
  Result<uint32_t> read_register(const std::string& name);
  /// `space` is "shared", "global" or "generic".
  Result<uint64_t> read_memory(std::string_view space, uint64_t address, uint32_t bytes);

 private:
  Result<uint64_t> evaluate(const std::string& expression);

  Console& console_;
};

}  // namespace warplens::debugger
