#include "query/source_lines.h"

#include "cubin/functions.h"
#include "cubin/line_table.h"
#include "cubin/module.h"
#include "support/files.h"
#include "support/json_text.h"

namespace warplens::query {
namespace {

namespace fs = std::filesystem;

/// Every instruction repeats its file's name, and a damaged trace can make that long.
constexpr size_t kMaxNameBytes = 4096;

void put(SourceLines& lines, size_t opcode_id, std::string_view file, uint32_t line) {
  lines.resize(opcode_id + 1);
  lines.back() = {json_string(file.substr(0, kMaxNameBytes)), std::to_string(line)};
}

Result<SourceLines> read_cubin(const trace::KernelInfo& kernel, const fs::path& path) {
  WL_ASSIGN(const Bytes image, read_file(path, cubin::kMaxCubinBytes));
  WL_ASSIGN(const cubin::ElfFile file, cubin::ElfFile::parse(image));
  WL_ASSIGN(const cubin::Function function, cubin::find_kernel(file, kernel.mangled_name));
  WL_ASSIGN(const auto relocations, cubin::read_relocations(file));
  const cubin::LineTable table(file, relocations);
  SourceLines lines;
  for (size_t id = 0; id < kernel.instructions.size(); ++id) {
    const trace::InstructionInfo& instruction = kernel.instructions[id];
    const auto found = table.find(function.section, instruction.pc);
    if (found && instruction.function == 0) put(lines, id, found->file, found->line);
  }
  return lines;
}

}  // namespace

SourceLines source_lines_of(const trace::KernelInfo& kernel) {
  SourceLines lines;
  for (size_t id = 0; id < kernel.instructions.size(); ++id) {
    const trace::InstructionInfo& instruction = kernel.instructions[id];
    if (instruction.line == 0 || instruction.file >= kernel.files.size()) continue;
    put(lines, id, kernel.files[instruction.file], instruction.line);
  }
  return lines;
}

Result<SourceLines> source_lines_from_cubin(const trace::KernelInfo& kernel, const fs::path& cubin,
                                            const fs::path& trace) {
  for (const fs::path& path : {trace.parent_path() / cubin.filename(), cubin}) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) continue;
    auto lines = read_cubin(kernel, path);
    if (!lines.ok()) return Error{path.native() + ": " + lines.error().what, lines.error().hint};
    return lines;
  }
  return SourceLines();
}

}  // namespace warplens::query
