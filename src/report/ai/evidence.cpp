#include "report/ai/evidence.h"

#include <fmt/format.h>

#include <set>

#include "analysis/evidence.h"
#include "report/ai/keys.h"
#include "report/ai/options.h"
#include "report/plain_text.h"
#include "report/text.h"

namespace warplens::report::ai {
namespace {

constexpr uint32_t kLinesAround = 8;
constexpr size_t kNoticeBytes = 100;

std::string waits_text(const analysis::WaitGraph& graph) {
  std::string text;
  for (const auto& waiters : graph.waiters) {
    const auto& wait = graph.waits.at(waiters.wait);
    text += fmt::format("Warps {} of CTA ({}) wait at pc {:#x} {}\n", fmt::join(waiters.warps, ","),
                        fmt::join(waiters.cta, ","), waiters.place.pc, wait.object);
    for (const std::string& note : wait.notes) text += fmt::format("  {}\n", note);
  }
  return text;
}

/// Takes pieces, the most relevant first, for as long as they fit.
class Dossier {
 public:
  explicit Dossier(size_t budget) : budget_(budget - kNoticeBytes) {}

  /// The first is cut to fit, and a later one is whole or absent.
  bool add_finding(const Finding& finding, size_t number) {
    const std::string text = finding_text(finding, sources_);
    if (number > 1 && text_.size() + text.size() + kNoticeBytes > budget_) return false;
    add(fmt::format("Finding {}", number), text, budget_);
    return true;
  }

  void add_code(const Finding& finding) {
    // An innermost frame that was inlined is mostly a library's, and can wait.
    for (const analysis::Side& side : finding.sides) {
      const std::vector<analysis::SourceFrame>& frames = side.place.frames;
      for (size_t i = frames.size() > 1 ? 1 : 0; i < frames.size(); ++i) add_source(frames[i]);
    }
    if (const analysis::Evidence* evidence = finding.evidence.get()) {
      for (const analysis::Listing& listing : evidence->listings) add_sass(listing);
      if (evidence->wait_graph)
        add_aside("Waits in the cluster", waits_text(*evidence->wait_graph));
    }
    for (const analysis::Side& side : finding.sides) {
      if (!side.place.frames.empty()) add_source(side.place.frames.front());
    }
  }

  void add_reproduction(const Reproduction& reproduction) {
    add_aside("Reproduction", reproduction_text(reproduction, sources_));
  }

  /// None may crowd out the rest.
  void add_aside(std::string_view heading, std::string_view body) {
    add(heading, body, budget_ / 4);
  }

  std::string text(size_t findings_left_out) const {
    if (!is_cut_ && findings_left_out == 0) return text_;
    return text_ + fmt::format("[Cut to fit a budget; {} left out.]\n",
                               counted(findings_left_out, "finding"));
  }

 private:
  void add(std::string_view heading, std::string_view body, size_t most) {
    if (body.empty()) return;
    const std::string head = fmt::format("## {}\n", heading);
    const std::string safe = without_keys(harmless_lines(body));
    const size_t used = std::min(text_.size() + head.size() + 2, budget_);
    std::string_view shown = leading_lines(safe, std::min(most, budget_ - used));
    is_cut_ |= shown.size() < safe.size();
    if (!text_.empty() && !shown.ends_with('\n')) return;
    shown = shown.substr(0, shown.find_last_not_of('\n') + 1);
    text_.append(head).append(shown).append("\n\n");
  }

  void add_source(const analysis::SourceFrame& frame) {
    if (frame.line == 0 || sources_.line(frame).empty()) return;
    const std::string name = frame.file.substr(frame.file.rfind('/') + 1);
    std::string lines;
    const uint32_t first = frame.line - std::min(frame.line - 1, kLinesAround);
    for (uint32_t line = first; line <= frame.line + kLinesAround; ++line) {
      if (!quoted_lines_.emplace(frame.file, line).second) continue;
      const std::string source = sources_.line({frame.file, line});
      if (!source.empty()) lines += fmt::format("{}:{}: {}\n", name, line, source);
    }
    add_aside("Source", lines);
  }

  void add_sass(const analysis::Listing& listing) {
    std::string lines;
    for (const auto& [pc, sass] : listing) lines += fmt::format("pc {:#x}: {}\n", pc, sass);
    if (quoted_sass_.insert(lines).second) add_aside("SASS", lines);
  }

  const size_t budget_;
  SourceFiles sources_;
  std::set<std::pair<std::string, uint32_t>> quoted_lines_;
  std::set<std::string> quoted_sass_;
  std::string text_;
  bool is_cut_ = false;
};

}  // namespace

std::string evidence_text(const Document& document, std::span<const Finding* const> findings,
                          std::string_view debugger, size_t budget) {
  Dossier dossier(std::max(budget, kSmallestBudget));
  // The leading findings are all told before any one's surroundings.
  constexpr size_t kLeading = 3;
  size_t told = 0;
  const auto tell_next = [&] {
    const bool fits = told < findings.size() && dossier.add_finding(*findings[told], told + 1);
    told += fits ? 1 : 0;
    return fits;
  };
  while (told < kLeading && tell_next()) {
  }
  if (document.reproduction) dossier.add_reproduction(*document.reproduction);
  if (told > 0) dossier.add_code(*findings[0]);
  dossier.add_aside("Where the warps stood", document.observations);
  dossier.add_aside("From the debugger", debugger);
  for (size_t i = 1; i < told; ++i) dossier.add_code(*findings[i]);
  dossier.add_aside("Not covered", omissions_text({.unchecked = document.report.unchecked}, true));
  while (tell_next()) dossier.add_code(*findings[told - 1]);
  return dossier.text(findings.size() - told);
}

}  // namespace warplens::report::ai
