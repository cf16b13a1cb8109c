#include "trace/metadata_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/json_text.h"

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

}  // namespace

std::string metadata_opening(const LaunchInfo& launch) {
  const auto& cluster = launch.cluster;
  std::string text = fmt::format(
      R"({{"block":[{}],"cluster_dim":[{}],"cluster_dim_source":{},"cluster_size":{},)",
      fmt::join(launch.block, ","), fmt::join(cluster, ","), json_string(launch.cluster_source),
      uint64_t{cluster[0]} * cluster[1] * cluster[2]);
  if (!launch.cubin_path.empty()) {
    text += fmt::format(R"("cubin_path":{},)", json_string(launch.cubin_path));
  }
  return text + fmt::format(R"("func_addr":"{:#x}","grid":[{}],)", launch.func_addr,
                            fmt::join(launch.grid, ","));
}

std::string metadata_middle(const KernelInfo& kernel) {
  std::string text = R"("instr_categories":null,)";
  if (!kernel.instructions.empty()) {
    std::vector<std::string> entries;
    for (const InstructionInfo& instruction : kernel.instructions) {
      entries.push_back(table_entry(entries.size(), instruction));
    }
    // By key as a string: the quote that ends a key sorts before any digit.
    std::ranges::sort(entries);
    text += fmt::format(R"("instructions":{{{}}},)", fmt::join(entries, ","));
  }
  const auto modes = mode_names(kernel.modes);
  return text + fmt::format(R"("instrument_modes":{},"kernel_checksum":"{:x}","mangled_name":{},)",
                            json_strings(std::vector<std::string>(modes.begin(), modes.end())),
                            kernel.checksum, json_string(kernel.mangled_name));
}

std::string metadata_closing(const KernelInfo& kernel, const LaunchInfo& launch) {
  return fmt::format(
      R"("nregs":{},"shmem_dynamic":{},"shmem_static":{},"sm_family":{},)"
      R"("type":"kernel_metadata","unmangled_name":{}}})",
      launch.nregs, launch.shmem_dynamic, launch.shmem_static, kernel.sm_family,
      json_string(launch.unmangled_name.empty() ? kernel.mangled_name : launch.unmangled_name));
}

}  // namespace warplens::trace
