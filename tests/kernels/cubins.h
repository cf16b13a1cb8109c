// Test cubins, and nvdisasm as the oracle for them. Failures throw, which fails the test.
#pragma once

#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "sass/disassembler.h"
#include "sass/instruction.h"

namespace warplens::testing {

template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message());
  return *std::move(result);
}

/// `name` is one that tests/kernels/CMakeLists.txt builds, and `arch` is "90", "90a" and so on.
Bytes test_cubin(const std::string& name, const std::string& arch);
Bytes test_cubin(const std::string& name, const sass::Arch& arch);

/// nvdisasm, asked once for each input.
const sass::Disassembler& disassembler();

std::vector<sass::Instruction> disassemble(const sass::Arch& arch, ByteView code);
std::vector<sass::Instruction> disassemble(const sass::Arch& arch,
                                           std::span<const sass::Word> code);

/// What nvdisasm prints for a whole cubin. It must have no complaint.
std::string list_cubin(ByteView cubin, std::vector<std::string> flags = {});

/// An instruction's text without what a move may change: operand reuse and spacing.
std::string meaning(const sass::Instruction& instruction);

}  // namespace warplens::testing

namespace warplens::sass {

inline void PrintTo(const Arch& arch, std::ostream* out) { *out << "sm_" << arch.sm; }

}  // namespace warplens::sass
