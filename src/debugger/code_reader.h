// A running kernel's instructions and source lines.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "analysis/kernel_code.h"
#include "debugger/inspector.h"

namespace warplens::debugger {

/// cuda-gdb's text of an instruction as nvdisasm would print it, for a function at these addresses.
std::string normalize_sass(std::string_view text, uint64_t start, uint64_t end);

/// Reads each function when a warp is first seen in it. An opcode_id stays valid as more are read.
class CodeReader {
 public:
  CodeReader(Inspector& inspector, uint32_t sm) : inspector_(inspector) { info_.sm_family = sm; }

  /// The opcode_id at an address.
  Result<uint32_t> locate(uint64_t address);
  uint64_t address_of(uint32_t opcode_id) const;

  /// Asks the debugger, which knows only one level of inlining, unless the cubin has told.
  void find_line(uint32_t opcode_id);

  /// These hold once something has been located.
  const analysis::KernelCode& code() const { return *code_; }
  std::shared_ptr<const trace::KernelInfo> kernel();

 private:
  Status read_function(uint64_t address);
  void read_lines(const std::string& cubin, const std::string& section, uint32_t first);
  uint32_t file_index(std::string_view file);

  Inspector& inspector_;
  trace::KernelInfo info_;
  std::shared_ptr<const trace::KernelInfo> published_;
  std::unique_ptr<analysis::KernelCode> code_;
  std::vector<uint64_t> starts_;  ///< Of each function.
  std::map<uint64_t, uint32_t> opcode_ids_;
  std::set<uint32_t> lines_asked_;
};

}  // namespace warplens::debugger
