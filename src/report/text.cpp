#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "report/plain_text.h"
#include "support/demangle.h"

namespace warplens::report {
namespace {

using analysis::kind::kTensorMemoryLifetime;

std::string launches_text(uint64_t count) { return counted(count, "launch", "es"); }

/// ", lanes 0-3,8".
std::string members_text(std::string_view noun, uint32_t mask) {
  if (mask == 0) return {};
  std::vector<std::string> runs;
  for (uint64_t left = mask; left != 0;) {
    const int first = std::countr_zero(left);
    const int end = first + std::countr_one(left >> first);
    runs.push_back(end - first == 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1));
    left = left >> end << end;
  }
  return fmt::format(", {}{} {}", noun, std::has_single_bit(mask) ? "" : "s", fmt::join(runs, ","));
}

bool is_hang(const Finding& finding) { return finding.kind == analysis::kind::kHang; }

bool is_hang_root(const Finding& finding) {
  return is_hang(finding) && finding.severity != Severity::kInfo;
}

/// Only the first side of a hang is an execution; the others are code to look at.
std::string hang_side_text(const Finding& finding, const analysis::Side& side) {
  if (&side != finding.sides.data()) return "See also the " + side.action;
  uint32_t warps = 0;
  for (const uint32_t warp : finding.hang->warps) warps |= warp < 32 ? 1U << warp : 0;
  const bool shows_lanes = std::popcount(warps) <= 1 && side.lanes != ~0U;
  return fmt::format("Blocked in CTA ({}){}{}", fmt::join(side.cta, ","),
                     warps != 0 ? members_text("warp", warps) : fmt::format(", warp {}", side.warp),
                     shows_lanes ? members_text("lane", side.lanes) : "");
}

/// Lines that are added part by part.
class Page {
 public:
  explicit Page(SourceFiles& sources) : sources_(sources) {}

  std::string text() && { return std::move(text_); }

  void document(const Document& document, bool verbose) {
    const Report& report = document.report;
    if (!document.command.empty()) {
      line("Command: {}", document.command);
      line("");
    }
    if (document.sought == kRacesOrHangs) {
      line(">>> BUG CLASS: DEADLOCK <<<");
      text_ += harmless_lines(document.observations);
      section([&] { hangs(report.findings); });
      line(">>> BUG CLASS: DATA-RACE <<<");
      section([&] {
        races(report, false, verbose);
        lifetimes(report, verbose);
      });
    } else {
      text_ += harmless_lines(document.observations);
      races(report, false, verbose);
      hangs(report.findings);
      lifetimes(report, verbose);
    }
    if (document.reproduction) {
      reproduction(*document.reproduction);
      line("");
    }
    omissions(report, verbose);
  }

  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_ += harmless(fmt::format(format, std::forward<Values>(values)...)) + '\n';
  }

  template <typename Fill>
  void section(Fill fill) {
    const size_t before = text_.size();
    fill();
    if (text_.size() == before) text_ += "Nothing found.\n\n";
  }

  void races(const Report& report, bool of_tensor_memory, bool verbose) {
    for (const Finding& one : report.findings) {
      if (is_hang(one) || (one.kind == kTensorMemoryLifetime) != of_tensor_memory) continue;
      if (verbose || !is_harmless(one)) finding(one);
    }
  }

  void lifetimes(const Report& report, bool verbose) {
    const uint64_t violations = report.count(kTensorMemoryLifetime);
    if (violations == 0) return;
    line("--- TMEM lifetime violations ---");
    races(report, true, verbose);
    line("Found {} RAW + {} TMEM-lifetime violation(s)",
         report.count(analysis::kind::kReadAfterWrite), violations);
    line("TMEM lifetime violations: {}", violations);
  }

  /// Each kernel's root waits, and then those that are stuck behind them.
  void hangs(const std::vector<Finding>& findings) {
    std::vector<const Finding*> hangs;
    for (const Finding& one : findings) {
      if (is_hang(one)) hangs.push_back(&one);
    }
    std::ranges::stable_sort(hangs, {},
                             [](const Finding* f) { return std::tie(f->kernel, f->severity); });
    for (const Finding* one : hangs) finding(*one);
  }

  void finding(const Finding& finding) {
    line("{}: {}{} in {}", severity_name(finding.severity), finding.kind,
         finding.hang ? " (" + finding.hang->cause + ")" : "", finding.kernel);
    line("  {}", finding.message);
    details(finding);
    if (!finding.advice.empty()) line("  Advice: {}", finding.advice);
    if (const std::string seen = occurrences_text(finding); !seen.empty()) line("  {}", seen);
    text_ += '\n';
  }

  void details(const Finding& finding) {
    const bool is_imported = finding.kind == analysis::kind::kRacecheck;
    for (const analysis::Side& side : finding.sides) {
      if (is_imported || side.action.empty()) {
        line("  {}:", side.action.empty() ? "at" : side.action);
      } else if (finding.hang) {
        line("  {}:", hang_side_text(finding, side));
      } else {
        line("  {} by CTA ({}), warp {}{}:", side.action, fmt::join(side.cta, ","), side.warp,
             members_text("lane", side.lanes));
      }
      place(side.place, finding.kernel);
    }
    if (const auto& overlap = finding.overlap) {
      line("  Overlap: {} of {} memory at {:#x}",
           counted(overlap->bytes, overlap->space == "tensor" ? "column" : "byte"), overlap->space,
           overlap->address);
    }
    if (const auto& lifetime = finding.tensor_memory) {
      line("  Freed at pc {:#x}; read at pc {:#x}", lifetime->dealloc_pc,
           fmt::join(lifetime->ldtm_pcs, ", "));
      if (const auto offset = lifetime->guard_barrier_offset) {
        line("  Guarded by the mbarrier at offset {:#x}", *offset);
      }
    }
    if (finding.last_ordered_by) {
      line("  Last ordered by:");
      place(*finding.last_ordered_by, finding.kernel);
    }
  }

  void reproduction(const Reproduction& attempt) {
    line("{}{}", attempt.reproduced ? "Reproduced" : "Not reproduced",
         attempt.method.empty() ? "" : " by " + attempt.method);
    if (!attempt.delay.empty()) line("  Delay: {}", attempt.delay);
    for (const analysis::CodePlace& point : attempt.points) place(point, demangle(point.function));
    if (const auto& rate = attempt.with_delay) {
      line("  With the delay, {} of {} failed", rate->failures, counted(rate->trials, "run"));
    }
    if (const auto& rate = attempt.without_delay) {
      line("  With no delay, {} of {} failed", rate->failures, counted(rate->trials, "run"));
    }
    if (!attempt.replay_command.empty()) line("  Replay: {}", attempt.replay_command);
    text_ += harmless_lines(attempt.note, "  ");
  }

  void place(const analysis::CodePlace& place, const std::string& kernel) {
    for (const analysis::SourceFrame& frame : place.frames) {
      line("    {}{}:{}", &frame == place.frames.data() ? "" : "inlined at ", frame.file,
           frame.line);
      if (const std::string source = sources_.line(frame); !source.empty()) {
        line("      | {}", source);
      }
    }
    const std::string function = demangle(place.function);
    const bool is_callee = !function.empty() && function != kernel;
    line("    pc {:#x}{}{}{}", place.pc, is_callee ? " of " + function : "",
         place.sass.empty() ? "" : ": ", place.sass);
  }

  void omissions(const Report& report, bool verbose) {
    for (const Unchecked& entry : report.unchecked) {
      if (entry.kernel.empty()) {
        line("unchecked: {}", entry.reason);
      } else {
        line("unchecked: {} of {}: {}", launches_text(entry.count), entry.kernel, entry.reason);
      }
    }
    for (const Skipped& entry : report.skipped) {
      line("skipped: {} ({})", entry.reason, launches_text(entry.count));
    }
    for (const Suppressed& entry : report.suppressed) {
      if (entry.findings == 0) {
        line("unused suppression: {}:{}: {}", entry.file, entry.line, entry.rule);
      } else {
        line("suppressed: {} by {}:{}: {}", counted(entry.findings, "finding"), entry.file,
             entry.line, entry.rule);
      }
    }
    if (const auto hidden = std::ranges::count_if(report.findings, is_harmless);
        hidden > 0 && !verbose) {
      line("info: {} that --verbose shows", counted(hidden, "harmless finding"));
    }
  }

 private:
  SourceFiles& sources_;
  std::string text_;
};

std::string outcome_text(const Report& report, std::string_view sought) {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::kError, Severity::kWarning}) {
    const uint64_t count = report.count(severity);
    if (count > 0) parts.push_back(counted(count, severity_name(severity)));
  }
  if (!parts.empty()) return fmt::format("{}", fmt::join(parts, " and "));
  return report.exit_status() == ExitStatus::kClean ? fmt::format("clean: no {}", sought)
                                                    : "nothing found";
}

}  // namespace

bool is_harmless(const Finding& finding) {
  return finding.severity == Severity::kInfo && !is_hang(finding);
}

std::string hangs_text(const std::vector<Finding>& findings) {
  SourceFiles sources;
  Page page(sources);
  page.hangs(findings);
  return std::move(page).text();
}

std::string finding_text(const Finding& finding, SourceFiles& sources) {
  Page page(sources);
  page.finding(finding);
  return std::move(page).text();
}

std::string details_text(const Finding& finding, SourceFiles& sources) {
  Page page(sources);
  page.details(finding);
  return std::move(page).text();
}

std::string occurrences_text(const Finding& finding) {
  // A file with only the required keys does not say.
  if (!finding.sides.empty() && finding.sides[0].action.empty() && finding.count == 1) return {};
  const bool is_imported = finding.kind == analysis::kind::kRacecheck;
  return fmt::format("Seen {}{}", counted(finding.count, "time"),
                     is_imported ? "" : fmt::format("; this is from launch {}", finding.launch_id));
}

std::string reproduction_text(const Reproduction& reproduction, SourceFiles& sources) {
  Page page(sources);
  page.reproduction(reproduction);
  return std::move(page).text();
}

std::string omissions_text(const Report& report, bool verbose) {
  SourceFiles sources;
  Page page(sources);
  page.omissions(report, verbose);
  return std::move(page).text();
}

std::string report_text(const Report& report, bool verbose, std::string_view sought) {
  return document_text({report, std::string(sought)}, verbose);
}

std::string document_text(const Document& document, bool verbose) {
  SourceFiles sources;
  Page page(sources);
  page.document(document, verbose);
  return std::move(page).text() + verdict_line(document.report, document.sought) +
         (document.opinion ? opinion_text(*document.opinion) : "");
}

std::string opinion_text(const Opinion& opinion) {
  std::string text =
      fmt::format("\n--- A model's opinion{}, which is no part of the verdict ---\n",
                  opinion.model.empty() ? "" : fmt::format(" ({})", harmless(opinion.model)));
  // The margin keeps its lines from passing for ours.
  text += harmless_lines(opinion.text, "> ");
  if (!opinion.failure.empty()) text += fmt::format("None: {}\n", harmless(opinion.failure));
  for (const std::string& warning : opinion.warnings) {
    text += fmt::format("Caution: {}\n", harmless(warning));
  }
  return text;
}

std::string verdict_line(const Report& report, std::string_view sought) {
  const bool is_empty =
      report.launches == 0 && report.findings.empty() && report.exit_status() != ExitStatus::kClean;
  std::string text = "warplens: ";
  text += is_empty ? "nothing was checked" : harmless(outcome_text(report, sought));
  if (report.launches > 0) {
    text += fmt::format(" in {} of {}", launches_text(report.launches),
                        counted(report.kernels, "kernel"));
  }
  if (std::ranges::any_of(report.findings, is_hang_root)) text += "; a kernel HUNG";
  uint64_t suppressed = 0;
  for (const Suppressed& entry : report.suppressed) suppressed += entry.findings;
  if (suppressed > 0) text += fmt::format("; {} suppressed", suppressed);
  if (!report.skipped.empty()) text += "; the rest was skipped on request";
  if (!report.unchecked.empty()) {
    text +=
        fmt::format("; INCOMPLETE, with {} unchecked", counted(report.unchecked.size(), "item"));
  }
  if (const int status = report.command_status.value_or(0); status != 0) {
    text += fmt::format("; the command failed with status {}", status);
  }
  return text + '\n';
}

}  // namespace warplens::report
