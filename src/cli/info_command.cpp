#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/analyze.h"
#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "trace/read/summary.h"
#include "trace/selection_text.h"

namespace warplens::cli {
namespace {

using Json = nlohmann::ordered_json;
using trace::TraceSummary;

struct InfoOptions {
  std::vector<std::string> paths;
  bool json = false;
  size_t top = 10;
};

Json to_json(const TraceSummary& summary) {
  const trace::KernelInfo& kernel = *summary.header.kernel;
  const trace::LaunchInfo& launch = summary.header.launch;
  Json by_type = Json::object(), lines = Json::array(), instructions = Json::array();
  for (const trace::Mode mode : trace::kAllModes) {
    if (summary.counts[mode] > 0) by_type[std::string(mode_name(mode))] = summary.counts[mode];
  }
  for (const trace::HotLine& hot : summary.hottest_lines) {
    lines.push_back({{"file", hot.file}, {"line", hot.line}, {"records", hot.records}});
  }
  for (const trace::HotInstruction& hot : summary.hottest_instructions) {
    instructions.push_back({{"opcode_id", hot.opcode_id},
                            {"pc", fmt::format("{:#x}", hot.pc)},
                            {"sass", hot.sass},
                            {"records", hot.records}});
  }
  return {{"path", summary.path.native()},
          {"format", format_name(summary.format)},
          {"bytes", summary.bytes},
          {"mangled_name", kernel.mangled_name},
          {"unmangled_name", launch.unmangled_name},
          {"kernel_checksum", fmt::format("{:x}", kernel.checksum)},
          {"sm_family", kernel.sm_family},
          {"instrument_modes", mode_names(kernel.modes)},
          {"grid_launch_id", launch.grid_launch_id},
          {"grid", launch.grid},
          {"block", launch.block},
          {"cluster_dim", launch.cluster},
          {"nregs", launch.nregs},
          {"shmem_static", launch.shmem_static},
          {"shmem_dynamic", launch.shmem_dynamic},
          {"state", state_name(summary.outcome.state)},
          {"reason", summary.outcome.reason},
          {"records", summary.counts.total()},
          {"records_by_type", by_type},
          {"narrowing", describe_narrowing(kernel.selection)},
          {"notes", kernel.notes},
          {"warnings", summary.warnings},
          {"hottest_lines", lines},
          {"hottest_instructions", instructions}};
}

void print_row(std::string_view label, const std::string& text) {
  fmt::print("  {:<9}{}\n", label, printable(text));
}

void print_launch(const trace::KernelInfo& kernel, const trace::LaunchInfo& launch) {
  if (kernel.mangled_name.empty()) return print_row("Kernel", "unknown: the trace has no header");
  print_row("Kernel", launch.unmangled_name.empty() ? kernel.mangled_name : launch.unmangled_name);
  print_row("Code",
            fmt::format("checksum {:x}, sm_{}, {} instructions, {} registers", kernel.checksum,
                        kernel.sm_family, kernel.instructions.size(), launch.nregs));
  print_row("Launch", fmt::format("id {}, grid {}, block {}, cluster {}, {} bytes of shared memory",
                                  launch.grid_launch_id, fmt::join(launch.grid, "x"),
                                  fmt::join(launch.block, "x"), fmt::join(launch.cluster, "x"),
                                  uint64_t{launch.shmem_static} + launch.shmem_dynamic));
}

void print_hot_spots(const TraceSummary& summary) {
  const auto print_spot = [&](uint64_t records, const std::string& place) {
    const double share = static_cast<double>(records) / static_cast<double>(summary.counts.total());
    fmt::print("  {:>12}  {:5.1f}%  {}\n", records, 100 * share, printable(place));
  };
  if (!summary.hottest_lines.empty()) {
    fmt::print("  Hottest source lines, by records:\n");
    for (const trace::HotLine& hot : summary.hottest_lines) {
      print_spot(hot.records, fmt::format("{}:{}", hot.file, hot.line));
    }
  } else if (!summary.hottest_instructions.empty()) {
    fmt::print("  Hottest instructions, by records (the trace has no source lines):\n");
    for (const trace::HotInstruction& hot : summary.hottest_instructions) {
      print_spot(hot.records, fmt::format("{:#06x}  {}", hot.pc, hot.sass));
    }
  }
}

void print_text(const TraceSummary& summary) {
  fmt::print("{}\n", printable(summary.path));
  print_launch(*summary.header.kernel, summary.header.launch);
  print_row("Format", fmt::format("{}, {} bytes", format_name(summary.format), summary.bytes));
  std::string records = std::to_string(summary.counts.total());
  std::vector<std::string> by_type;
  for (const trace::Mode mode : trace::kAllModes) {
    if (summary.counts[mode] == 0) continue;
    by_type.push_back(fmt::format("{} {}", mode_name(mode), summary.counts[mode]));
  }
  if (!by_type.empty()) records += fmt::format(" ({})", fmt::join(by_type, ", "));
  print_row("Records", records);
  const std::string& reason = summary.outcome.reason;
  print_row("State", fmt::format("{}{}{}", state_name(summary.outcome.state),
                                 reason.empty() ? "" : ": ", reason));
  for (const std::string& phrase : describe_narrowing(summary.header.kernel->selection)) {
    print_row("Only", phrase);
  }
  for (const std::string& note : summary.header.kernel->notes) print_row("Note", note);
  print_hot_spots(summary);
}

int run_info(const InfoOptions& options) {
  int status = 0;
  std::vector<std::filesystem::path> traces;
  for (const std::string& path : options.paths) {
    const auto found = trace::find_traces(path);
    if (!found.ok()) return fail(found.error());
    traces.insert(traces.end(), found->begin(), found->end());
  }
  Json all = Json::array();
  for (const std::filesystem::path& path : traces) {
    const auto summary = trace::summarize_trace(path, options.top);
    if (!summary.ok()) {
      status = fail(summary.error());
      continue;
    }
    for (const std::string& warning : summary->warnings) warn(warning);
    if (options.json) {
      all.push_back(to_json(*summary));
    } else {
      if (&path != &traces.front()) fmt::print("\n");
      print_text(*summary);
    }
  }
  if (options.json) fmt::print("{}\n", all.dump(2, ' ', false, Json::error_handler_t::replace));
  return status;
}

}  // namespace

Command info_command() {
  const auto options = std::make_shared<InfoOptions>();
  return {
      .name = "info",
      .help = "Summarise traces",
      .examples = {"warplens info --top 5 out"},
      .options = {traces_option(options->paths),
                  {"--json", "", "Print a JSON array with one object for each trace",
                   switch_setter(options->json)},
                  {"--top", "N", "How many hot spots to list; 10 by default",
                   number_setter(options->top, 0, UINT32_MAX)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_info(*options); },
  };
}

}  // namespace warplens::cli
