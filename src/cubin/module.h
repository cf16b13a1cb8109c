// A cubin as the driver sees it: an architecture, kernels and variables.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/bytes.h"
#include "support/result.h"

namespace warplens::cubin {

inline constexpr uint64_t kMaxCubinBytes = uint64_t{2} << 30;

struct KernelSummary {
  std::string name;
  uint32_t registers = 0;
  uint32_t parameter_count = 0;
  uint32_t parameter_bytes = 0;
};

struct Variable {
  enum class Kind : uint8_t { kGlobal, kConstant };

  std::string name;
  Kind kind = Kind::kGlobal;  ///< `__device__` and `__managed__`, or `__constant__`.
  uint64_t size = 0;
  /// A string or table that the compiler made. Nothing writes it, so a clone may use its own copy.
  bool is_literal = false;
  bool has_initial_bytes = true;  ///< Otherwise a clone that shares it allocates nothing for it.
};

struct ModuleSummary {
  uint32_t sm = 0;
  std::vector<KernelSummary> kernels;
  std::vector<Variable> variables;
};

Result<ModuleSummary> summarize(ByteView cubin);

/// Resolves the references to these global variables, so that a clone shares the original's data.
Result<Bytes> bind_variables(ByteView cubin, const std::map<std::string, uint64_t>& addresses);

}  // namespace warplens::cubin
