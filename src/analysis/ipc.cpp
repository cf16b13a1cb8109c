#include "analysis/ipc.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/byte_order_mark.h"
#include "support/text.h"

namespace warplens::analysis {
namespace {

/// A spreadsheet would run text that starts like a formula.
std::string text_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, 1, '\'');
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Twelve digits hide the noise of scaling a decimal, unless a long timestamp needs more.
std::string number_cell(double value) {
  return value < 1e12 ? fmt::format("{:.12g}", value) : fmt::format("{:.0f}", value);
}

std::string timing_cells(const ScopeEvent& event) {
  return fmt::format("{},{},{},{}", text_cell(event.name), text_cell(event.category),
                     number_cell(event.cycles), number_cell(event.timestamp_ns));
}

}  // namespace

std::optional<uint64_t> number_after(std::string_view text, std::string_view marker, int base) {
  const char* digits = base == 16 ? "0123456789abcdefABCDEF" : "0123456789";
  for (size_t at = text.find(marker); at != std::string_view::npos;
       at = text.find(marker, at + 1)) {
    const std::string_view rest = text.substr(at + marker.size());
    if (const auto number = parse_unsigned(rest.substr(0, rest.find_first_not_of(digits)), base))
      return number;
  }
  return std::nullopt;
}

Result<RegionTotals> sum_regions(std::string_view csv) {
  constexpr std::string_view kHeader = "warp_id,region_id,instruction,count";
  csv = without_byte_order_mark(csv);
  if (!csv.starts_with(kHeader)) return Error{fmt::format("1: the header is not {}", kHeader)};
  RegionTotals totals;
  for (uint64_t number = 1; !csv.empty(); ++number) {
    std::string_view line = csv.substr(0, csv.find('\n'));
    csv.remove_prefix(std::min(line.size() + 1, csv.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (number == 1 || trim_spaces(line).empty()) continue;
    const auto cells = split_list(line, ',');
    if (cells.size() < 4) return Error{fmt::format("{}: a row needs four cells", number)};
    const auto warp = parse_unsigned(cells[0]), region = parse_unsigned(cells[1]),
               count = parse_unsigned(cells.back());
    if (!warp || !region || !count) {
      return Error{fmt::format("{}: the warp, region and count must be whole numbers", number)};
    }
    totals[{*warp, *region}] += *count;
  }
  return totals;
}

std::optional<uint64_t> find_warps_per_block(std::string_view log, uint64_t checksum) {
  constexpr std::string_view kBlock = " - block size ";
  for (const std::string_view line : split_list(log, '\n')) {
    const size_t at = line.rfind(kBlock);
    if (at == std::string_view::npos || number_after(line, " - kernel hash 0x", 16) != checksum)
      continue;
    const std::string_view sizes = line.substr(at + kBlock.size());
    uint64_t threads = 1;
    for (const std::string_view size :
         split_list(sizes.substr(0, sizes.find_first_of(" \r")), ',')) {
      threads *= parse_unsigned(size).value_or(0);
    }
    if (threads > 0) return (threads + 31) / 32;
  }
  return std::nullopt;
}

std::string events_csv(const std::vector<ScopeEvent>& events) {
  std::string csv = "name,category,cycles,timestamp_ns,core,cta,local_warp_id\n";
  for (const ScopeEvent& event : events) {
    csv +=
        fmt::format("{},{},{},{}\n", timing_cells(event), event.core, event.cta, event.local_warp);
  }
  return csv;
}

std::string regions_csv(const RegionTotals& regions) {
  std::string csv = "global_warp_id,region_id,total_instruction_count\n";
  for (const auto& [key, count] : regions)
    csv += fmt::format("{},{},{}\n", key.first, key.second, count);
  return csv;
}

IpcTable merge_ipc(std::vector<ScopeEvent> events, const RegionTotals& regions,
                   uint64_t warps_per_block) {
  const auto warp_of = [&](const ScopeEvent& event) {
    return event.cta * warps_per_block + event.local_warp;
  };
  std::ranges::stable_sort(events, {}, [&](const ScopeEvent& event) {
    return std::pair(warp_of(event), event.timestamp_ns);
  });
  IpcTable table{.csv =
                     "core,cta,local_warp_id,global_warp_id,region_id,name,category,cycles,"
                     "timestamp_ns,total_instruction_count,ipc\n",
                 .regions_without_event = regions.size()};
  uint64_t region = 0;
  for (size_t i = 0; i < events.size(); ++i) {
    const ScopeEvent& event = events[i];
    region = i > 0 && warp_of(events[i - 1]) == warp_of(event) ? region + 1 : 0;
    std::string count, ipc;
    if (const auto found = regions.find({warp_of(event), region}); found != regions.end()) {
      --table.regions_without_event;
      count = std::to_string(found->second);
      if (found->second > 0 && event.cycles > 0)
        ipc = number_cell(static_cast<double>(found->second) / event.cycles);
    } else {
      ++table.events_without_region;
    }
    table.csv += fmt::format("{},{},{},{},{},{},{},{}\n", event.core, event.cta, event.local_warp,
                             warp_of(event), region, timing_cells(event), count, ipc);
  }
  return table;
}

}  // namespace warplens::analysis
