#include "trace/read/summary.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "support/progress.h"
#include "trace/read/reader.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;

template <typename Key, typename Hot>
std::vector<Hot> hottest(const std::map<Key, Hot>& all, size_t top) {
  std::vector<Hot> ranked;
  ranked.reserve(all.size());
  for (const auto& [key, hot] : all) ranked.push_back(hot);
  std::ranges::stable_sort(ranked, std::greater(), &Hot::records);
  ranked.resize(std::min(top, ranked.size()));
  return ranked;
}

/// Old CUTracer traces have no instruction table, and the text on each record instead.
std::string inline_sass(const Site& site) {
  const auto sass = std::ranges::find(site.overrides, "sass", &KeyOverride::key);
  if (sass == site.overrides.end() || !sass->json.starts_with('"')) return {};
  return sass->json.substr(1, sass->json.size() - 2);
}

void rank(std::span<const Site> sites, std::span<const uint64_t> records, size_t top,
          TraceSummary& summary) {
  const KernelInfo& kernel = *summary.header.kernel;
  std::map<std::pair<uint32_t, uint32_t>, HotInstruction> instructions;
  std::map<std::pair<uint32_t, uint32_t>, HotLine> lines;
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i] == 0) continue;
    const Site& site = sites[i];
    const InstructionInfo info = site.opcode_id < kernel.instructions.size()
                                     ? kernel.instructions[site.opcode_id]
                                     : InstructionInfo{.sass = inline_sass(site)};
    HotInstruction& instruction = instructions[{site.opcode_id, site.pc}];
    instruction = {site.opcode_id, site.pc, info.sass, instruction.records + records[i]};
    if (info.line == 0 || info.file >= kernel.files.size()) continue;
    HotLine& line = lines[{info.file, info.line}];
    line = {kernel.files[info.file], info.line, line.records + records[i]};
  }
  summary.hottest_instructions = hottest(instructions, top);
  summary.hottest_lines = hottest(lines, top);
}

bool is_trace_name(const fs::path& path) {
  const std::string name = path.filename();
  if (name.find("_kernel_events_") != name.npos && !name.starts_with("kernel_")) return false;
  if (name.ends_with("_warp_status_summary.ndjson")) return false;
  return std::ranges::any_of(std::array{Format::kNdjson, Format::kZstd, Format::kWlt, Format::kClp},
                             [&](Format format) { return name.ends_with(format_suffix(format)); });
}

}  // namespace

Result<TraceSummary> summarize_trace(const fs::path& path, size_t top) {
  WL_ASSIGN(const auto reader, TraceReader::open(path));
  Progress progress("Reading " + path.filename().native(), "records");
  std::vector<uint64_t> records_by_site;
  RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader->next(batch));
    records_by_site.resize(reader->sites().size());
    for (const RecordHead& head : batch.heads()) ++records_by_site[head.site];
    progress.update(reader->counts().total(), reader->input().fraction());
  }
  TraceSummary summary{.path = path,
                       .format = reader->format(),
                       .bytes = reader->input().offset(),
                       .header = reader->header(),
                       .counts = reader->counts(),
                       .outcome = reader->outcome(),
                       .warnings = reader->warnings()};
  rank(reader->sites(), records_by_site, top, summary);
  return summary;
}

Result<std::vector<fs::path>> find_traces(const fs::path& path) {
  std::error_code error;
  if (path == kStandardInput || path.extension() == ".clp" || !fs::is_directory(path, error))
    return std::vector{path};
  std::vector<fs::path> traces;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    // CUTracer's CLP archives are folders.
    const bool is_file = entry->is_regular_file(ignored) || entry->path().extension() == ".clp";
    if (is_file && is_trace_name(*entry)) traces.push_back(*entry);
  }
  if (error) return Error{"cannot list " + path.native() + ": " + error.message()};
  if (traces.empty()) {
    return Error{path.native() + " holds no trace",
                 "a run writes traces only with -i, and only for kernels that -k selects"};
  }
  std::ranges::sort(traces, [](const fs::path& left, const fs::path& right) {
    return ::strverscmp(left.c_str(), right.c_str()) < 0;
  });
  return traces;
}

}  // namespace warplens::trace
