#include "report/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "report/source_files.h"
#include "support/demangle.h"

namespace warplens::report {
namespace {

using analysis::kind::kTensorMemoryLifetime;

/// Replaces what a terminal would obey: the C0 controls, and the C1 controls in UTF-8.
std::string harmless(std::string text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if (byte == 0xc2 && (static_cast<uint8_t>(text[i + 1]) & 0xe0) == 0x80) {
      text.replace(i, 2, "?");
    } else if (byte < 0x20 || byte == 0x7f) {
      text[i] = byte == '\t' ? ' ' : '?';
    }
  }
  return text;
}

std::string counted(uint64_t count, std::string_view one, std::string_view ending = "s") {
  return fmt::format("{} {}{}", count, one, count == 1 ? "" : ending);
}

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

/// A wait that is stuck behind another is part of the hang's story.
bool is_harmless(const Finding& finding) {
  return finding.severity == Severity::kInfo && !is_hang(finding);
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

class Page {
 public:
  Page(const Report& report, bool verbose) : report_(report), verbose_(verbose) {}

  std::string text() && {
    findings(false);
    hangs();
    if (const uint64_t violations = report_.count(kTensorMemoryLifetime); violations > 0) {
      line("--- TMEM lifetime violations ---");
      findings(true);
      line("Found {} RAW + {} TMEM-lifetime violation(s)",
           report_.count(analysis::kind::kReadAfterWrite), violations);
      line("TMEM lifetime violations: {}", violations);
    }
    omissions();
    return std::move(text_);
  }

  std::string only_hangs() && {
    hangs();
    return std::move(text_);
  }

 private:
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    text_ += harmless(fmt::format(format, std::forward<Values>(values)...)) + '\n';
  }

  void findings(bool of_tensor_memory) {
    for (const Finding& one : report_.findings) {
      if (is_hang(one) || (one.kind == kTensorMemoryLifetime) != of_tensor_memory) continue;
      if (verbose_ || !is_harmless(one)) finding(one);
    }
  }

  /// Each kernel's root waits, and then those that are stuck behind them.
  void hangs() {
    std::vector<const Finding*> hangs;
    for (const Finding& one : report_.findings) {
      if (is_hang(one)) hangs.push_back(&one);
    }
    std::ranges::stable_sort(hangs, {},
                             [](const Finding* f) { return std::tie(f->kernel, f->severity); });
    for (const Finding* one : hangs) finding(*one);
  }

  void finding(const Finding& finding) {
    const bool is_imported = finding.kind == analysis::kind::kRacecheck;
    line("{}: {}{} in {}", severity_name(finding.severity), finding.kind,
         finding.hang ? " (" + finding.hang->cause + ")" : "", finding.kernel);
    line("  {}", finding.message);
    for (const analysis::Side& side : finding.sides) {
      if (is_imported || side.action.empty()) {
        line("  {}:", side.action.empty() ? "at" : side.action);
      } else if (finding.hang) {
        line("  {}:", hang_side_text(finding, side));
      } else {
        line("  {} by CTA ({}), warp {}{}:", side.action, fmt::join(side.cta, ","), side.warp,
             members_text("lane", side.lanes));
      }
      place(side.place, finding);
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
      place(*finding.last_ordered_by, finding);
    }
    if (!finding.advice.empty()) line("  Advice: {}", finding.advice);
    line("  Seen {}{}", counted(finding.count, "time"),
         is_imported ? "" : fmt::format("; this is from launch {}", finding.launch_id));
    text_ += '\n';
  }

  void place(const analysis::CodePlace& place, const Finding& finding) {
    for (const analysis::SourceFrame& frame : place.frames) {
      line("    {}{}:{}", &frame == place.frames.data() ? "" : "inlined at ", frame.file,
           frame.line);
      if (const std::string source = sources_.line(frame); !source.empty()) {
        line("      | {}", source);
      }
    }
    const std::string function = demangle(place.function);
    const bool is_callee = !function.empty() && function != finding.kernel;
    line("    pc {:#x}{}{}{}", place.pc, is_callee ? " of " + function : "",
         place.sass.empty() ? "" : ": ", place.sass);
  }

  void omissions() {
    for (const Unchecked& entry : report_.unchecked) {
      if (entry.kernel.empty()) {
        line("unchecked: {}", entry.reason);
      } else {
        line("unchecked: {} of {}: {}", launches_text(entry.count), entry.kernel, entry.reason);
      }
    }
    for (const Skipped& entry : report_.skipped) {
      line("skipped: {} ({})", entry.reason, launches_text(entry.count));
    }
    for (const Suppressed& entry : report_.suppressed) {
      if (entry.findings == 0) {
        line("unused suppression: {}:{}: {}", entry.file, entry.line, entry.rule);
      } else {
        line("suppressed: {} by {}:{}: {}", counted(entry.findings, "finding"), entry.file,
             entry.line, entry.rule);
      }
    }
    if (const auto hidden = std::ranges::count_if(report_.findings, is_harmless);
        hidden > 0 && !verbose_) {
      line("info: {} that --verbose shows", counted(hidden, "harmless finding"));
    }
  }

  const Report& report_;
  const bool verbose_;
  SourceFiles sources_;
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

std::string hangs_text(const std::vector<Finding>& findings) {
  const Report report{.findings = findings};
  return Page(report, false).only_hangs();
}

std::string report_text(const Report& report, bool verbose, std::string_view sought) {
  return Page(report, verbose).text() + verdict_line(report, sought);
}

std::string verdict_line(const Report& report, std::string_view sought) {
  std::string text =
      report.launches == 0 && report.findings.empty()
          ? "warplens: nothing was checked"
          : fmt::format("warplens: {} in {} of {}", outcome_text(report, sought),
                        launches_text(report.launches), counted(report.kernels, "kernel"));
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
