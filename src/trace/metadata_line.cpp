#include "trace/metadata_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/json_text.h"
#include "trace/selection_text.h"

namespace warplens::trace {
namespace {

std::string table_entry(size_t id, const InstructionInfo& instruction) {
  std::string entry = fmt::format(R"("{}":{{)", id);
  if (!instruction.binary.empty()) {
    entry += fmt::format(R"("binary":{},)", json_string(instruction.binary));
  }
  if (!instruction.regs.empty()) {
    entry += fmt::format(R"("regs":[{}],)", fmt::join(instruction.regs, ","));
  }
  entry += fmt::format(R"("sass":{})", json_string(instruction.sass));
  if (!instruction.uregs.empty()) {
    entry += fmt::format(R"(,"uregs":[{}])", fmt::join(instruction.uregs, ","));
  }
  return entry + "}";
}

std::string table_member(const KernelInfo& kernel) {
  std::vector<std::string> entries;
  for (uint32_t id = 0; id < kernel.instructions.size(); ++id) {
    // A table that was read back has no text outside its window.
    if (!kernel.selection.has_instruction(id) || kernel.instructions[id].sass.empty()) continue;
    entries.push_back(table_entry(id, kernel.instructions[id]));
  }
  if (entries.empty()) return {};
  // By key as a string: the quote that ends a key sorts before any digit.
  std::ranges::sort(entries);
  return fmt::format(R"("instructions":{{{}}},)", fmt::join(entries, ","));
}

}  // namespace

std::string metadata_opening(const LaunchInfo& launch, Compat compat) {
  std::string text = fmt::format(R"({{"block":[{}],)", fmt::join(launch.block, ","));
  if (compat == Compat::kCurrent) {
    const auto& cluster = launch.cluster;
    text += fmt::format(R"("cluster_dim":[{}],"cluster_dim_source":{},"cluster_size":{},)",
                        fmt::join(cluster, ","), json_string(launch.cluster_source),
                        uint64_t{cluster[0]} * cluster[1] * cluster[2]);
  }
  if (!launch.cpu_callstack.empty()) {
    // CUTracer's validator knows only one name for Python frames, however they were taken.
    text += fmt::format(R"("cpu_callstack":{},"cpu_callstack_source":"{}",)",
                        json_strings(launch.cpu_callstack),
                        launch.cpu_callstack_source == "backtrace" ? "backtrace" : "pytorch");
  }
  if (!launch.cubin_path.empty()) {
    text += fmt::format(R"("cubin_path":{},)", json_string(launch.cubin_path));
  }
  return text + fmt::format(R"("func_addr":"{:#x}","grid":[{}],)", launch.func_addr,
                            fmt::join(launch.grid, ","));
}

std::string metadata_middle(const KernelInfo& kernel, Compat compat) {
  std::string text;
  if (compat == Compat::kCurrent) {
    const auto categories = category_names(kernel.selection);
    text = fmt::format(R"("instr_categories":{},)",
                       categories.empty() ? "null" : json_strings(categories));
  }
  text += table_member(kernel);
  if (compat == Compat::kCurrent) {
    const auto modes = mode_names(kernel.modes);
    text += fmt::format(R"("instrument_modes":{},)",
                        json_strings(std::vector<std::string>(modes.begin(), modes.end())));
  }
  return text + fmt::format(R"("kernel_checksum":"{:x}","mangled_name":{},)", kernel.checksum,
                            json_string(kernel.mangled_name));
}

std::string metadata_closing(const KernelInfo& kernel, const LaunchInfo& launch) {
  return fmt::format(
      R"("nregs":{},"shmem_dynamic":{},"shmem_static":{},"sm_family":{},)"
      R"("type":"kernel_metadata","unmangled_name":{}}})",
      launch.nregs, launch.shmem_dynamic, launch.shmem_static, kernel.sm_family,
      json_string(launch.unmangled_name.empty() ? kernel.mangled_name : launch.unmangled_name));
}

}  // namespace warplens::trace
