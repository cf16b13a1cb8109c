#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/ipc.h"
#include "cli/analyze.h"
#include "cli/output_file.h"
#include "cli/setters.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

using Json = nlohmann::ordered_json;
using analysis::number_after;
using analysis::ScopeEvent;

constexpr uint64_t kMaxInputBytes = uint64_t{2} << 30;
constexpr int kMaxJsonDepth = 32;

/// Nothing for an event that is not a warp's scope, such as a track's name.
std::optional<ScopeEvent> scope_of(const Json& event) {
  const auto text = [&](const char* key) {
    return event.contains(key) && event[key].is_string() ? event[key].get<std::string>() : "";
  };
  const auto is_number = [&](const char* key) {
    return event.contains(key) && event[key].is_number();
  };
  const auto core = number_after(text("pid"), "Core"), cta = number_after(text("pid"), "CTA"),
             warp = number_after(text("tid"), "warp ");
  if (!core || !cta || !warp || !is_number("dur") || !is_number("ts")) return std::nullopt;
  return ScopeEvent{text("name"),
                    text("cat"),
                    1000 * event["dur"].get<double>(),
                    1000 * event["ts"].get<double>(),
                    *core,
                    *cta,
                    *warp};
}

Result<std::vector<ScopeEvent>> read_events(const std::string& path) {
  WL_ASSIGN(const Bytes text, read_file(path, kMaxInputBytes));
  std::vector<ScopeEvent> events;
  // Takes each event as it ends, so that the document is never held as a tree.
  const auto take = [&](int depth, Json::parse_event_t step, Json& value) {
    if (depth > kMaxJsonDepth)
      throw std::runtime_error(fmt::format("it nests deeper than {}", kMaxJsonDepth));
    if (depth != 2 || step != Json::parse_event_t::object_end) return true;
    if (auto scope = scope_of(value)) events.push_back(*std::move(scope));
    return false;
  };
  try {
    if (!Json::parse(text_of(text), take).contains("traceEvents"))
      return Error{path + " has no traceEvents"};
  } catch (const std::exception& exception) {
    return Error{fmt::format("{}: {}", path, printable(exception.what()))};
  }
  if (events.empty())
    return Error{path + " has no event with a core, a CTA and a warp",
                 "give the Chrome trace of Proton's intra-kernel profiler"};
  return events;
}

Result<analysis::RegionTotals> read_regions(const std::string& path) {
  WL_ASSIGN(const Bytes text, read_file(path, kMaxInputBytes));
  auto totals = analysis::sum_regions(text_of(text));
  if (!totals.ok()) return Error{fmt::format("{}:{}", path, totals.error().what)};
  return totals;
}

Result<uint64_t> read_warps_per_block(const std::string& log, const std::string& histogram,
                                      std::string_view hash) {
  const auto checksum =
      hash.empty()
          ? number_after(std::filesystem::path(histogram).filename().native(), "kernel_", 16)
          : parse_unsigned(hash.substr(hash.starts_with("0x") ? 2 : 0), 16);
  if (!checksum)
    return Error{"the kernel's checksum is not known", "give it in hex with --kernel-hash"};
  WL_ASSIGN(const Bytes text, read_file(log, kMaxInputBytes));
  if (const auto warps = analysis::find_warps_per_block(text_of(text), *checksum)) return *warps;
  return Error{fmt::format("{} has no LAUNCH line with kernel hash {:#x}", log, *checksum),
               "give the main log of the run that made the histogram"};
}

struct Inputs {
  std::string chrome_trace, histogram, log, hash;
};

Result<std::string> make_table(const Inputs& inputs) {
  std::vector<ScopeEvent> events;
  if (!inputs.chrome_trace.empty()) {
    WL_ASSIGN(events, read_events(inputs.chrome_trace));
  }
  if (inputs.histogram.empty()) return analysis::events_csv(events);
  WL_ASSIGN(const auto regions, read_regions(inputs.histogram));
  if (inputs.chrome_trace.empty()) return analysis::regions_csv(regions);

  WL_ASSIGN(const uint64_t warps, read_warps_per_block(inputs.log, inputs.histogram, inputs.hash));
  analysis::IpcTable table = analysis::merge_ipc(std::move(events), regions, warps);
  if (table.events_without_region > 0 || table.regions_without_event > 0) {
    warn(
        fmt::format("{} events have no region, and {} regions no event; both files must come from "
                    "the same launch, with no nested scopes",
                    table.events_without_region, table.regions_without_event));
  }
  return std::move(table.csv);
}

int run_analyze_ipc(const Inputs& inputs, const std::string& output) {
  std::vector<std::string> files{inputs.chrome_trace, inputs.histogram, inputs.log};
  std::erase(files, "");
  if (const Status distinct = check_not_an_input(output, files); !distinct.ok()) {
    return fail(distinct.error(), kExitUsage);
  }
  if (inputs.chrome_trace.empty() && inputs.histogram.empty()) {
    return fail({"there is no input", "give --chrome-trace, --cutracer-trace or both"}, kExitUsage);
  }
  if (!inputs.chrome_trace.empty() && !inputs.histogram.empty() && inputs.log.empty()) {
    return fail({"merging needs the block size", "give the main log with --cutracer-log"},
                kExitUsage);
  }
  const auto table = make_table(inputs);
  return table.ok() ? write_report(*table, output) : fail(table.error());
}

}  // namespace

Command analyze_ipc_command() {
  const auto inputs = std::make_shared<Inputs>();
  const auto output = std::make_shared<std::string>();
  return {
      .name = "ipc",
      .help = "Merge Proton's cycles with a histogram's instruction counts",
      .examples = {"warplens analyze ipc --chrome-trace add.chrome_trace --cutracer-trace "
                   "add_hist.csv --cutracer-log main.log -o ipc.csv"},
      .options = {{"-o,--output", "FILE", "Write to a file", text_setter(*output)},
                  {"--chrome-trace", "FILE", "Proton's Chrome trace",
                   file_name_setter(inputs->chrome_trace)},
                  {"--cutracer-trace", "FILE", "The histogram of the same launch",
                   file_name_setter(inputs->histogram)},
                  {"--cutracer-log", "FILE", "The main log, which gives the block size",
                   file_name_setter(inputs->log)},
                  {"--kernel-hash", "HEX",
                   "The kernel's checksum; by default from the histogram's name",
                   text_setter(inputs->hash)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_analyze_ipc(*inputs, *output); },
  };
}

}  // namespace warplens::cli
