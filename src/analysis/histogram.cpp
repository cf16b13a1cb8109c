#include "analysis/histogram.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "support/text.h"

namespace warplens::analysis {
namespace {

/// With its modifiers, and without the guard.
std::string mnemonic_of(std::string_view sass) {
  for (const std::string_view word : split_list(sass, ' ')) {
    if (!word.starts_with('@')) return std::string(word.substr(0, word.find(';')));
  }
  return {};
}

/// Blackwell may read the clock with CS2UR.
bool reads_clock(std::string_view sass) {
  return mnemonic_of(sass).starts_with("CS2") && sass.find("SR_CLOCKLO") != std::string_view::npos;
}

}  // namespace

Histogram::Histogram(const trace::KernelInfo& kernel) {
  std::set<std::string> names;
  for (const auto& instruction : kernel.instructions) names.insert(mnemonic_of(instruction.sass));
  mnemonics_.assign(names.begin(), names.end());
  for (const trace::Site& site : kernel.sites) {
    SiteRole& role = roles_.emplace_back();
    if (site.mode != trace::Mode::kOpcodeOnly) continue;
    const std::string& sass = kernel.instructions.at(site.opcode_id).sass;
    const auto name = std::ranges::lower_bound(mnemonics_, mnemonic_of(sass));
    role = {static_cast<uint32_t>(name - mnemonics_.begin()), reads_clock(sass)};
  }
}

void Histogram::add(const trace::RecordBatch& batch) {
  for (const trace::RecordHead& head : batch.heads()) {
    const SiteRole role = roles_.at(head.site);
    if (role.mnemonic == kNotCounted) continue;
    Warp& warp = warps_[head.warp];
    if (role.reads_clock && warp.counts.empty()) {
      warp.counts.resize(mnemonics_.size());
    } else if (role.reads_clock) {
      close_region(head.warp, warp);
    }
    if (!warp.counts.empty()) ++warp.counts[role.mnemonic];
  }
}

void Histogram::close_region(uint64_t warp_id, Warp& warp) {
  if (!std::exchange(has_header_, true)) csv_ = "warp_id,region_id,instruction,count\n";
  const std::vector<uint64_t> counts = std::exchange(warp.counts, {});
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0) continue;
    fmt::format_to(std::back_inserter(csv_), "{},{},\"{}\",{}\n", warp_id, warp.region,
                   mnemonics_[i], counts[i]);
  }
  ++warp.region;
}

std::string Histogram::take_csv() { return std::exchange(csv_, {}); }

std::string Histogram::finish() {
  std::set<uint64_t> open;
  for (const auto& [id, warp] : warps_) {
    if (!warp.counts.empty()) open.insert(id);
  }
  for (const uint64_t id : open) close_region(id, warps_.at(id));
  return take_csv();
}

}  // namespace warplens::analysis
