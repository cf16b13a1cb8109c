#include "rewrite/kernel_info.h"

#include <fmt/format.h>

#include <map>

#include "rewrite/site_planner.h"
#include "sass/relocate.h"
#include "sass/tma.h"

namespace warplens::rewrite {
namespace {

std::string binary_of(const sass::Word& word) {
  const auto bytes = std::bit_cast<std::array<uint8_t, sass::kInstructionBytes>>(word);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text(2 * bytes.size(), '0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    text[2 * i] = kDigits[bytes[i] >> 4];
    text[2 * i + 1] = kDigits[bytes[i] & 0xf];
  }
  return text;
}

uint32_t file_index(std::vector<std::string>& files, std::string_view file) {
  const auto index = static_cast<uint32_t>(std::ranges::find(files, file) - files.begin());
  if (index == files.size()) files.emplace_back(file);
  return index;
}

/// What is missing from the records of an instruction that is not fully understood.
std::optional<std::string_view> shortcoming(const sass::Instruction& instruction,
                                            uint32_t function_bytes) {
  if (!sass::is_movable(instruction, function_bytes))
    return "is unknown and was left in place, so it has no records";
  if (instruction.opcode == nullptr)
    return "is unknown, so any memory that it accesses is not recorded";
  if (instruction.opcode->group == sass::Group::kTma && !sass::tma_operation(instruction)) {
    return "has an unknown form, so it has no tma_trace records";
  }
  const bool addresses_memory = instruction.opcode->access != sass::Access::kNone &&
                                instruction.opcode->space != sass::Space::kConstant;
  // Some mbarrier instructions act on all barriers at once.
  if (addresses_memory && !instruction.operands.empty() && !sass::memory_access(instruction)) {
    return "has an unknown form of address, so its access is not recorded";
  }
  return std::nullopt;
}

void add_notes(const KernelCode& code, std::vector<std::string>& notes) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> counts;
  for (const FunctionCode& function : code.functions) {
    for (const sass::Instruction& instruction : function.instructions) {
      if (const auto what = shortcoming(instruction, function.bytes()))
        ++counts[{instruction.name, *what}];
    }
  }
  for (const auto& [subject, count] : counts) {
    notes.push_back(
        fmt::format("opcode {} {} ({} in the code)", subject.first, subject.second, count));
  }
}

}  // namespace

trace::KernelInfo describe_kernel(const KernelCode& code, const cubin::LineTable& lines,
                                  const sass::Arch& arch) {
  trace::KernelInfo info{.mangled_name = std::string(code.kernel().function.name),
                         .checksum = checksum(code.kernel()),
                         .sm_family = arch.sm,
                         .notes = code.notes};
  for (const FunctionCode& function : code.functions) {
    for (const sass::Instruction& instruction : function.instructions) {
      const sass::NamedRegisters named = sass::named_registers(instruction, arch);
      const auto source = lines.find(function.function.section, sass::bytes_of(instruction.pc));
      info.instructions.push_back({
          .pc = sass::bytes_of(instruction.pc),
          .sass = instruction.text,
          .binary = binary_of(instruction.word),
          .regs = numbers(named.lanes),
          .uregs = numbers(named.uniform),
          .function = static_cast<uint32_t>(info.functions.size()),
          .file = source ? file_index(info.files, source->file) : 0,
          .line = source ? source->line : 0,
      });
      for (const cubin::SourceLine& call :
           lines.inlined_at(function.function.section, sass::bytes_of(instruction.pc))) {
        info.instructions.back().inlined_at.push_back(
            {file_index(info.files, call.file), call.line});
      }
    }
    info.functions.emplace_back(function.function.name);
  }
  add_notes(code, info.notes);
  return info;
}

}  // namespace warplens::rewrite
