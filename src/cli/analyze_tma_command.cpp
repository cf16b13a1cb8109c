#include <fmt/format.h>

#include "analysis/tma.h"
#include "cli/analyze_report.h"
#include "rewrite/tensor_map.h"
#include "support/text.h"
#include "trace/tma_text.h"

namespace warplens::cli {
namespace {

using Json = nlohmann::ordered_json;
using analysis::TensorUse;
using RawMap = std::array<uint32_t, rewrite::kTensorMapWords>;

std::optional<uint64_t> qword_of(const Json& item) {
  if (item.is_number_integer()) return item.get<uint64_t>();
  if (!item.is_string()) return std::nullopt;
  const std::string_view text = item.get_ref<const std::string&>();
  return parse_unsigned(text.substr(text.starts_with("0x") ? 2 : 0), 16);
}

/// CUTracer 0.2 gives the map's bytes in place of its fields.
std::optional<RawMap> raw_map_of(const trace::Site& site) {
  const auto raw = std::ranges::find(site.overrides, "desc_raw", &trace::KeyOverride::key);
  if (raw == site.overrides.end()) return std::nullopt;
  const Json qwords = Json::parse(raw->json, nullptr, false);
  RawMap words{};
  if (!qwords.is_array() || 2 * qwords.size() < words.size()) return std::nullopt;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto qword = qword_of(qwords[i / 2]);
    if (!qword) return std::nullopt;
    words[i] = static_cast<uint32_t>(*qword >> 32 * (i % 2));
  }
  return words;
}

Json tensor_json(const TensorUse& use) {
  const bool tiled = use.kind == trace::TmaKind::kTiled;
  const auto if_tiled = [&](const Json& value) { return tiled ? value : Json(); };
  return {{"desc_addr", fmt::format("{:#x}", use.address)},
          {"mode", tiled ? "TILED" : "IM2COL"},
          {"tensor_rank", use.rank},
          {"data_type", if_tiled(analysis::data_type_name(use.map))},
          {"element_size", use.element_bytes},
          {"global_dim", if_tiled(analysis::global_dims(use.map))},
          {"global_stride", if_tiled(analysis::global_strides(use.map))},
          {"box_dim", if_tiled(analysis::box_dims(use.map))},
          {"swizzle_mode", if_tiled(analysis::swizzle_name(use.map))},
          {"inferred_block_shape", if_tiled(use.blocks.shape(use.map))},
          {"operations", use.operations},
          {"unique_pcs", use.instructions.size()},
          {"total_ops", use.counts.total()},
          {"ops_per_cta", spread_json(use.counts)},
          {"bytes", use.bytes},
          {"multicast_ops", use.multicast_ops},
          {"out_of_bounds_ops", use.out_of_bounds_ops}};
}

std::string tensor_text(const TensorUse& use) {
  std::string text = fmt::format("\nTensor at {:#x}\n", use.address);
  if (use.kind == trace::TmaKind::kTiled) {
    text += fmt::format(
        "  Type        {}\n  Dimensions  [{}], innermost first\n  Strides     [{}] bytes\n"
        "  Box         [{}], swizzle {}\n  Block       {}, outermost first\n",
        analysis::data_type_name(use.map), fmt::join(analysis::global_dims(use.map), ", "),
        fmt::join(analysis::global_strides(use.map), ", "),
        fmt::join(analysis::box_dims(use.map), ", "), analysis::swizzle_name(use.map),
        fmt::join(use.blocks.shape(use.map), " x "));
  } else {
    text += fmt::format("  Mode        im2col, rank {}\n", use.rank);
  }
  std::vector<std::string> kinds;
  kinds.reserve(use.operations.size());
  for (const auto& [name, count] : use.operations)
    kinds.push_back(fmt::format("{} {}", count, name));
  return text + fmt::format(
                    "  Transfers   {}: {}\n  Bytes       {}\n  Of these    {} multicast, {} partly "
                    "out of bounds\n",
                    spread_text(use.counts), fmt::join(kinds, ", "), use.bytes, use.multicast_ops,
                    use.out_of_bounds_ops);
}

TraceReport make_report(const analysis::TmaAnalysis& found) {
  TraceReport report{.text = fmt::format("TMA transfers: {}\n", found.total_ops())};
  Json tensors = Json::array(), copies = Json::array();
  for (const TensorUse& use : found.tensors()) {
    tensors.push_back(tensor_json(use));
    report.text += tensor_text(use);
  }
  for (const auto& [id, bulk] : found.bulk_copies()) {
    copies.push_back({{"pc", fmt::format("{:#x}", bulk.pc)},
                      {"sass", bulk.sass},
                      {"total_ops", bulk.counts.total()},
                      {"ops_per_cta", spread_json(bulk.counts)},
                      {"bytes", bulk.bytes},
                      {"min_bytes", bulk.min_bytes},
                      {"max_bytes", bulk.max_bytes}});
    report.text += fmt::format(
        "\nBulk copy at {:#x}: {}\n  Transfers   {}\n  Bytes       {}, from {} to {} each\n",
        bulk.pc, printable(bulk.sass), spread_text(bulk.counts), bulk.bytes, bulk.min_bytes,
        bulk.max_bytes);
  }
  const std::string source = found.reconstruct_source();
  if (!source.empty()) report.text += "\n" + source;
  report.json = {{"total_ops", found.total_ops()},
                 {"descriptors", tensors},
                 {"bulk_copies", copies},
                 {"source_reconstruction", source}};
  if (found.unlisted_ops() > 0) {
    report.notes.push_back(
        fmt::format("{} transfers through maps beyond the first {} are not listed",
                    found.unlisted_ops(), analysis::kMaxTensors));
  }
  return report;
}

Result<TraceReport> analyze_trace(trace::TraceReader& reader) {
  analysis::TmaAnalysis found;
  std::vector<std::optional<RawMap>> raw_maps;
  uint64_t undescribed = 0;
  trace::RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader.next(batch));
    const auto sites = reader.sites();
    while (raw_maps.size() < sites.size()) raw_maps.push_back(raw_map_of(sites[raw_maps.size()]));
    const uint32_t* next = batch.words().data();
    for (const trace::RecordHead& head : batch.heads()) {
      const trace::Site& site = sites[head.site];
      const uint32_t* words = std::exchange(next, next + site.payload_words());
      if (site.mode != trace::Mode::kTmaTrace) continue;
      trace::TmaTransfer transfer = trace::load_transfer(words);
      if (transfer.kind == trace::TmaKind::kBulk && transfer.byte_count == 0) {
        const auto& raw = raw_maps[head.site];
        if (raw) {
          const uint64_t address = transfer.address;
          transfer.kind = trace::TmaKind::kTiled;
          rewrite::apply_tensor_map(*raw, transfer);
          transfer.address = address;
          transfer.elements_out_of_bounds = 0;  // The coordinates are not known.
        } else if (transfer.source.space == 0) {
          ++undescribed;
          continue;
        }
      }
      found.add(site, site_sass(*reader.header().kernel, site), head, transfer);
    }
  }
  TraceReport report = make_report(found);
  if (undescribed > 0) {
    report.notes.push_back(fmt::format("{} records do not describe their transfer", undescribed));
  } else if (found.total_ops() == 0) {
    report.notes.emplace_back(
        "the trace has no tma_trace record; if the kernel uses TMA, record with `warplens trace -i "
        "tma_trace`");
  }
  return report;
}

int run_analyze_tma(const AnalyzeOptions& options) {
  return report_on_traces(options, analyze_trace);
}

}  // namespace

Command analyze_tma_command() {
  return trace_analyzer({.name = "tma",
                         .help = "Recover tensors and tiles from a tma_trace",
                         .examples = {"warplens analyze tma trace.wlt"}},
                        run_analyze_tma);
}

}  // namespace warplens::cli
