#include "analysis/kernel_code.h"

#include <bit>
#include <charconv>

namespace warplens::analysis {
namespace {

sass::Word word_of(std::string_view hex) {
  std::array<uint8_t, sass::kInstructionBytes> bytes{};
  for (size_t i = 0; i < bytes.size() && 2 * i + 2 <= hex.size(); ++i)
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, bytes[i], 16);
  return std::bit_cast<sass::Word>(bytes);
}

sass::Arch arch_of(const trace::KernelInfo& kernel) {
  const Result<sass::Arch> known = sass::find_arch(kernel.sm_family);
  return known.ok() ? *known : *sass::find_arch(kernel.sm_family >= 100 ? 100 : 90);
}

}  // namespace

KernelCode::KernelCode(const trace::KernelInfo& kernel) : arch(arch_of(kernel)) {
  std::vector<std::span<const sass::Instruction>> functions;
  std::vector<std::string_view> names;
  instructions.reserve(kernel.instructions.size());
  for (size_t i = 0; i < kernel.instructions.size(); ++i) {
    const trace::InstructionInfo& info = kernel.instructions[i];
    instructions.push_back(sass::parse_instruction(info.sass, arch));
    instructions.back().word = word_of(info.binary);
    if (i == 0 || info.function != kernel.instructions[i - 1].function) {
      functions.emplace_back(&instructions.back(), 0);
      names.emplace_back();
      if (info.function < kernel.functions.size()) names.back() = kernel.functions[info.function];
    }
    functions.back() = {functions.back().data(), functions.back().size() + 1};
  }
  ordering = sass::ordering_of(functions, arch, names);
}

CodePlace place_of(const trace::KernelInfo& kernel, uint32_t opcode_id) {
  const trace::InstructionInfo& info = kernel.instructions.at(opcode_id);
  CodePlace place{.function = info.function < kernel.functions.size()
                                  ? kernel.functions[info.function]
                                  : kernel.mangled_name,
                  .pc = info.pc,
                  .sass = info.sass};
  const auto add_frame = [&](uint32_t file, uint32_t line) {
    if (line != 0 && file < kernel.files.size()) place.frames.push_back({kernel.files[file], line});
  };
  add_frame(info.file, info.line);
  for (const trace::CallSite& call : info.inlined_at) add_frame(call.file, call.line);
  return place;
}

}  // namespace warplens::analysis
