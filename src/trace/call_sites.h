// Inline chains as files hold them: a tree, since most instructions share most of their chain.
#pragma once

#include <vector>

#include "support/result.h"
#include "trace/record.h"

namespace warplens::trace {

/// Call sites are numbered from 1, and 0 stands for none. A caller's number is below its callee's.
struct CallSiteTable {
  std::vector<uint32_t> file, line, caller;  ///< For each call site.
  std::vector<uint32_t> inlined_at;          ///< For each instruction, its innermost call site.

  bool empty() const { return file.empty(); }
};

CallSiteTable pack_call_sites(const std::vector<InstructionInfo>& instructions);

/// Sets each instruction's `inlined_at`. The table may come from a damaged file.
Status unpack_call_sites(const CallSiteTable& table, std::vector<InstructionInfo>& instructions);

}  // namespace warplens::trace
