#include "debugger/code_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "cubin/line_table.h"
#include "cubin/module.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::debugger {
namespace {

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t at = text.find(before);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find(after));
}

struct Symbol {
  uint64_t start = 0;
  std::string section;
  std::string cubin;  ///< The debugger's copy.
};

/// From "NAME + 16 in section .text.NAME of FILE".
Result<Symbol> function_at(Console& console, uint64_t address) {
  constexpr int kMostCallees = 256;
  for (int callees = 0; callees < kMostCallees; ++callees) {
    WL_ASSIGN(const std::string answer, console.run(fmt::format("info symbol {:#x}", address)));
    const std::string_view section = between(answer, " in section ", " ");
    if (!section.starts_with(".text.")) break;
    const std::string_view place = std::string_view(answer).substr(0, answer.find(" in section "));
    address -= parse_unsigned(between(place, " + ", " ")).value_or(0);
    // Callees that were compiled with their kernel follow it in its section.
    if (!answer.starts_with('$'))
      return Symbol{address, std::string(section), std::string(between(answer, " of ", "\n"))};
    address -= sass::kInstructionBytes;
  }
  return Error{fmt::format("cuda-gdb knows no function at {:#x}", address)};
}

}  // namespace

std::string normalize_sass(std::string_view text, uint64_t start, uint64_t end) {
  std::string result;
  for (size_t at = 0; at < text.size();) {
    if (text.substr(at).starts_with("0x")) {
      const size_t past = std::min(text.find_first_not_of("0123456789abcdef", at + 2), text.size());
      const uint64_t value = parse_number(text.substr(at, past - at)).value_or(0);
      result += value >= start && value <= end ? fmt::format("{:#x}", value - start)
                                               : std::string(text.substr(at, past - at));
      at = past;
      continue;
    }
    // It drops the comma before an address, but `c[0x0][0x8]` and `desc[UR4][R2.64]` never had one.
    if (text[at] == '[') {
      const std::string_view operand = std::string_view(result).substr(result.rfind(' ') + 1);
      if (operand.find_first_of("RPU[") == 0) result += ", ";
    }
    result += text[at];
    if (text[at++] == ',' && !text.substr(at).starts_with(' ')) result += ' ';
  }
  return result + " ;";
}

uint32_t CodeReader::file_index(std::string_view file) {
  const std::string plain = std::filesystem::path(file).lexically_normal();
  const auto index = std::ranges::find(info_.files, plain) - info_.files.begin();
  if (index == std::ssize(info_.files)) info_.files.push_back(plain);
  return static_cast<uint32_t>(index);
}

void CodeReader::read_lines(const std::string& cubin, const std::string& section, uint32_t first) {
  const Result<Bytes> image = read_file(cubin, cubin::kMaxCubinBytes);
  if (!image.ok()) return;
  const auto file = cubin::ElfFile::parse(*image);
  if (!file.ok()) return;
  auto relocations = cubin::read_relocations(*file);
  const auto code = file->find_section(section);
  if (!relocations.ok() || !code) return;
  // In a loaded image, symbols hold addresses instead of offsets.
  for (cubin::RelocationTable& table : *relocations) {
    for (cubin::Relocation& entry : table.entries) {
      const cubin::Symbol& symbol = file->symbols()[entry.symbol];
      if (symbol.section() == *code && symbol.entry.st_value >= starts_.back())
        entry.addend -= static_cast<int64_t>(starts_.back());
    }
  }
  const cubin::LineTable lines(*file, *relocations);
  for (size_t at = first; at < info_.instructions.size(); ++at) {
    trace::InstructionInfo& instruction = info_.instructions[at];
    const auto source = lines.find(*code, instruction.pc);
    if (!source) continue;
    instruction.file = file_index(source->file);
    instruction.line = source->line;
    for (const cubin::SourceLine& call : lines.inlined_at(*code, instruction.pc))
      instruction.inlined_at.push_back({file_index(call.file), call.line});
  }
}

Status CodeReader::read_function(uint64_t address) {
  WL_ASSIGN(const Symbol symbol, function_at(inspector_.console(), address));
  const auto listing = inspector_.ask(fmt::format("-data-disassemble -a {:#x} -- 0", symbol.start));
  if (!listing.ok()) {
    return Error{"cuda-gdb could not disassemble the kernel: " + listing.error().what,
                 "it needs its toolkit's cuobjdump and nvdisasm"};
  }
  const std::vector<MiValue>& rows = (*listing)["asm_insns"].items;
  const uint64_t end = symbol.start + rows.size() * sass::kInstructionBytes;
  const auto first = static_cast<uint32_t>(info_.instructions.size());
  for (uint32_t pc = 0; const MiValue& row : rows) {
    opcode_ids_[symbol.start + pc] = static_cast<uint32_t>(info_.instructions.size());
    info_.instructions.push_back({.pc = pc,
                                  .sass = normalize_sass(row["inst"].text, symbol.start, end),
                                  .function = static_cast<uint32_t>(starts_.size())});
    pc += sass::kInstructionBytes;
  }
  starts_.push_back(symbol.start);
  info_.functions.push_back(symbol.section.substr(std::string_view(".text.").size()));
  info_.mangled_name = info_.functions.front();
  read_lines(symbol.cubin, symbol.section, first);
  code_ = std::make_unique<analysis::KernelCode>(info_);
  published_.reset();
  return {};
}

Result<uint32_t> CodeReader::locate(uint64_t address) {
  if (!opcode_ids_.contains(address)) WL_TRY(read_function(address));
  const auto found = opcode_ids_.find(address);
  if (found != opcode_ids_.end()) return found->second;
  return Error{fmt::format("cuda-gdb lists no instruction at {:#x}", address)};
}

uint64_t CodeReader::address_of(uint32_t opcode_id) const {
  const trace::InstructionInfo& instruction = info_.instructions[opcode_id];
  return starts_[instruction.function] + instruction.pc;
}

/// From `Line 7 of "FILE" starts at ... inlined from FUNCTION at line 20 of NAME.`
void CodeReader::find_line(uint32_t opcode_id) {
  if (!lines_asked_.insert(opcode_id).second) return;
  // Asked in any case, so that a recorded dialogue is complete without the cubin.
  const auto answer =
      inspector_.console().run(fmt::format("info line *{:#x}", address_of(opcode_id)));
  trace::InstructionInfo& instruction = info_.instructions[opcode_id];
  if (!answer.ok() || instruction.line != 0) return;
  const auto line = parse_unsigned(between(*answer, "Line ", " "));
  if (!line) return;
  instruction.file = file_index(between(*answer, " of \"", "\""));
  instruction.line = static_cast<uint32_t>(*line);
  const std::string_view call = between(*answer, " at line ", ".\n");
  if (const auto call_line = parse_unsigned(call.substr(0, call.find(' ')))) {
    instruction.inlined_at = {
        {file_index(between(call, " of ", "\n")), static_cast<uint32_t>(*call_line)}};
  }
  published_.reset();
}

std::shared_ptr<const trace::KernelInfo> CodeReader::kernel() {
  if (!published_) published_ = std::make_shared<const trace::KernelInfo>(info_);
  return published_;
}

}  // namespace warplens::debugger
