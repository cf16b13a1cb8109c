#include <fmt/format.h>

#include "analysis/mma.h"
#include "cli/analyze_report.h"

namespace warplens::cli {
namespace {

using Json = nlohmann::ordered_json;
using analysis::MmaInput;
using analysis::MmaUse;
using Starts = std::map<uint32_t, uint64_t>;

Json known(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json known(uint64_t size) { return size == 0 ? Json() : Json(size); }
std::string_view shown(std::string_view text) { return text.empty() ? "?" : text; }
std::string shown(uint64_t size) { return size == 0 ? "?" : std::to_string(size); }

Json input_json(const MmaInput& input, const Starts& starts) {
  Json descriptor;
  if (input.layout) {
    Json addresses = Json::array();
    for (const auto& [start, ops] : starts) addresses.push_back({{"start", start}, {"ops", ops}});
    descriptor = {{"leading_offset", input.layout->leading_offset},
                  {"stride", input.layout->stride},
                  {"swizzle_mode", known(input.layout->swizzle)},
                  {"start_addresses", addresses}};
  }
  return {{"type", known(input.type)},
          {"source", input.source},
          {"transposed", input.transposed},
          {"negated", input.negated},
          {"descriptor", descriptor}};
}

Json use_json(const MmaUse& use) {
  const analysis::MmaForm& form = use.form;
  Json pcs = Json::array(), tile, scale;
  for (const uint32_t pc : use.pcs) pcs.push_back(fmt::format("{:#x}", pc));
  if (const auto found = use.tiles.tile(form))
    tile = {{"m", found->m}, {"n", found->n}, {"k", known(found->k)}};
  if (form.scale_block != 0)
    scale = {{"type", known(form.scale_type)}, {"block", form.scale_block}};
  return {{"opcode", form.opcode},
          {"m", known(form.m)},
          {"n", known(form.n)},
          {"k", known(form.k)},
          {"a", input_json(form.a, use.a_starts)},
          {"b", input_json(form.b, use.b_starts)},
          {"accumulator_type", known(form.accumulator_type)},
          {"sparse", form.sparse},
          {"block_scale", scale},
          {"cta_group", form.cta_group},
          {"cta_tile", tile},
          {"pcs", pcs},
          {"total_ops", use.counts.total()},
          {"ops_per_cta", spread_json(use.counts)}};
}

std::string input_text(const MmaInput& input, const Starts& starts) {
  std::string text =
      fmt::format("{} in {}{}{}", shown(input.type), input.source,
                  input.transposed ? ", transposed" : "", input.negated ? ", negated" : "");
  if (!input.layout || starts.empty()) return text;
  return text +
         fmt::format("; swizzle {}, leading offset {}, stride {}; {} starts from {:#x} to {:#x}",
                     shown(input.layout->swizzle), input.layout->leading_offset,
                     input.layout->stride, starts.size(), starts.begin()->first,
                     starts.rbegin()->first);
}

std::string use_text(const MmaUse& use) {
  const analysis::MmaForm& form = use.form;
  std::string text =
      fmt::format("\n{} {}x{}x{}{}{}\n  A           {}\n  B           {}\n  Accumulator {}\n",
                  printable(form.opcode), shown(form.m), shown(form.n), shown(form.k),
                  form.sparse ? ", sparse" : "", form.cta_group == 2 ? ", across two CTAs" : "",
                  input_text(form.a, use.a_starts), input_text(form.b, use.b_starts),
                  shown(form.accumulator_type));
  if (form.scale_block != 0) {
    text += fmt::format("  Scales      {}, one for {} elements\n", shown(form.scale_type),
                        form.scale_block);
  }
  if (const auto tile = use.tiles.tile(form)) {
    text += fmt::format("  CTA tile    {}x{}x{}\n", tile->m, tile->n, shown(tile->k));
  }
  return text + fmt::format("  Operations  {} at {} pc{}\n", spread_text(use.counts),
                            use.pcs.size(), use.pcs.size() == 1 ? "" : "s");
}

Result<TraceReport> analyze_trace(trace::TraceReader& reader) {
  analysis::MmaAnalysis found(reader.header());
  trace::RecordBatch batch;
  for (bool more = true; more;) {
    WL_ASSIGN(more, reader.next(batch));
    found.add(batch, reader.sites());
  }
  TraceReport report{
      .text = fmt::format("MMA operations, counted by warp: {}\n", found.total_ops()),
      .notes = found.notes()};
  Json forms = Json::array();
  for (const MmaUse& use : found.uses()) {
    forms.push_back(use_json(use));
    report.text += use_text(use);
  }
  report.json = {{"total_ops", found.total_ops()}, {"mmas", forms}};
  return report;
}

int run_analyze_mma(const AnalyzeOptions& options) {
  return report_on_traces(options, analyze_trace);
}

}  // namespace

Command analyze_mma_command() {
  return trace_analyzer(
      {.name = "mma",
       .help = "Recover the shapes and types of tensor core operations from a reg_trace",
       .examples = {"warplens analyze mma -f json trace.wlt"}},
      run_analyze_mma);
}

}  // namespace warplens::cli
