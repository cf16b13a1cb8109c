// The rewriter: a pure function from cubin to cubin.
#pragma once

#include <cstdint>
#include <string_view>

#include "rewrite/site_table.h"
#include "sass/disassembler.h"
#include "support/bytes.h"
#include "trace/delays.h"
#include "trace/modes.h"

namespace warplens::rewrite {

struct ProbePlan {
  trace::ModeSet modes;
  trace::Selection selection;
  trace::DelaySettings delays = {};
  bool timeline = false;  ///< Narrows opcode_only, and gives its records the GPU's time.
};

struct Rewritten {
  /// The whole module, with the kernel and the functions it calls patched. It holds no address of
  /// any process. Its other kernels must not be launched.
  Bytes cubin;
  SiteTable sites;
  uint32_t parameter_count = 0;  ///< Of the original; the ControlParameter is the next one.
  uint32_t control_offset = 0;   ///< Of the ControlParameter, in the packed parameter buffer.
  uint32_t key = 0;              ///< For ControlParameter::key.
};

/// The error says why the kernel has to run natively.
Result<Rewritten> rewrite_kernel(ByteView cubin, std::string_view kernel, const ProbePlan& plan,
                                 const sass::Disassembler& disassembler);

/// The checksum in file names and logs, for a kernel that is not being rewritten.
Result<uint64_t> checksum_kernel(ByteView cubin, std::string_view kernel,
                                 const sass::Disassembler& disassembler);

}  // namespace warplens::rewrite
