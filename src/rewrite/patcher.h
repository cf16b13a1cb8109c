// Puts probes into one function.
//
// A probed instruction is replaced by a branch to a stub at the end of the function: the probes
// before it, the instruction itself, the probes after it, and a branch back. Every address of the
// original stays valid, so jump tables, return addresses and function pointers need no change.
#pragma once

#include <span>

#include "cubin/code.h"
#include "rewrite/kernel_code.h"
#include "rewrite/probe_builder.h"
#include "rewrite/site_planner.h"

namespace warplens::rewrite {

struct PatchedCode {
  Bytes code;
  cubin::Moves moves;
};

/// `probes` has an entry for each instruction, and is empty for those that cannot be moved.
Result<PatchedCode> patch_function(const FunctionCode& function,
                                   std::span<const InstructionProbes> probes,
                                   const ProbeContext& context, const sass::Arch& arch);

}  // namespace warplens::rewrite
