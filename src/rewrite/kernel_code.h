// The disassembled code that a launch of one kernel can execute.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "cubin/functions.h"
#include "sass/disassembler.h"
#include "sass/instruction.h"

namespace warplens::rewrite {

/// A probe on every instruction makes code about 100 times larger; this keeps it under 1 GiB.
inline constexpr size_t kMaxInstructions = size_t{1} << 19;

/// Ends every function that has been rewritten: `MOV RZ, 0x736e656c`, never executed.
sass::Word rewritten_mark();

struct FunctionCode {
  cubin::Function function;
  std::vector<sass::Instruction> instructions;

  uint32_t bytes() const { return sass::bytes_of(sass::offset_of(instructions.size())); }
};

struct KernelCode {
  std::vector<FunctionCode> functions;  ///< The kernel first.
  std::vector<std::string> notes;
  /// Calls into the driver that may access the program's memory, or synchronise.
  std::set<std::string_view> unseen_calls;

  const FunctionCode& kernel() const { return functions.front(); }

  template <typename Test>
  bool any_instruction(Test test) const {
    return std::ranges::any_of(functions, [&](const FunctionCode& code) {
      return std::ranges::any_of(code.instructions, test);
    });
  }
};

Result<FunctionCode> disassemble_function(const cubin::ElfFile& file,
                                          const cubin::Function& function, const sass::Arch& arch,
                                          const sass::Disassembler& disassembler);

Result<KernelCode> disassemble_kernel(const cubin::ElfFile& file, const cubin::CallGraph& calls,
                                      const cubin::Function& kernel, const sass::Arch& arch,
                                      const sass::Disassembler& disassembler);

/// CUTracer's checksum of a kernel, which names its files.
uint64_t checksum(const FunctionCode& kernel);

}  // namespace warplens::rewrite
