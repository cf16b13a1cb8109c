#include "report/markdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "report/plain_text.h"
#include "report/text.h"
#include "support/text.h"

namespace warplens::report {
namespace {

// Shares of kLongestComment. The findings get what the other parts leave.
constexpr size_t kOpinionBytes = 16'000;
constexpr size_t kPartBytes = 6'000;
constexpr size_t kPhraseBytes = 1'000;
constexpr size_t kLongestBacktickRun = 16;

constexpr std::string_view kElsewhere = "The text, JSON and HTML reports have";

/// GitHub knows no delimiter of more than 80 backticks, so longer runs are broken up.
std::string with_short_runs(std::string_view text) {
  std::string broken;
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    if (run > kLongestBacktickRun) {
      broken += ' ';
      run = 1;
    }
    broken += c;
  }
  return broken;
}

std::string delimiter_for(std::string_view text, size_t shortest) {
  std::string ticks(shortest, '`');
  while (text.find(ticks) != text.npos) ticks += '`';
  return ticks;
}

std::string phrase(std::string_view text) {
  const std::string safe = with_short_runs(harmless(text));
  return std::string(leading_lines(safe, kPhraseBytes)) + (safe.size() > kPhraseBytes ? "..." : "");
}

std::string code(std::string_view text) {
  const std::string safe = text.empty() ? " " : phrase(text);
  const std::string ticks = delimiter_for(safe, 1);
  return fmt::format("{0}{1}{2}{1}{0}", ticks, ticks.size() > 1 ? " " : "", safe);
}

bool is_inert(std::string_view word) {
  constexpr std::string_view kHarmlessMarks = ".,;()'\"-/%=+?";
  const std::string lower = to_lower_ascii(word);
  return lower.find("www.") == lower.npos && lower.find("gh-") == lower.npos &&
         std::ranges::all_of(word, [&](char c) {
           return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                  kHarmlessMarks.find(c) != kHarmlessMarks.npos;
         });
}

/// For the middle of a line. A backslash would not stop a mention or a bare link, but code does.
std::string prose(std::string_view text) {
  const std::string safe = phrase(text);
  std::vector<std::string> words;
  for (const std::string_view word : split_list(safe, ' ')) {
    const std::string_view stem = word.substr(0, word.find_last_not_of(".,;:") + 1);
    words.push_back(is_inert(stem) ? std::string(word)
                                   : code(stem).append(word.substr(stem.size())));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

std::string block(std::string_view text, size_t bytes = kPartBytes) {
  if (text.empty()) return {};
  const std::string safe = with_short_runs(harmless_lines(text));
  const std::string_view shown = leading_lines(safe, bytes);
  return fmt::format("{0}text\n{1}{2}{0}\n\n{3}", delimiter_for(shown, 3), shown,
                     shown.ends_with('\n') ? "" : "\n",
                     shown.size() < safe.size()
                         ? fmt::format("*This is cut short. {} the rest.*\n\n", kElsewhere)
                         : "");
}

std::string part(std::string_view heading, std::string_view text) {
  return text.empty() ? "" : fmt::format("### {}\n\n{}", heading, block(text));
}

std::string finding_markdown(const Finding& finding, SourceFiles& sources) {
  std::string text = fmt::format(
      "### {}: {}{} in {}\n\n**Problem:** {}\n\n{}", severity_name(finding.severity),
      prose(finding.kind), finding.hang ? fmt::format(" ({})", prose(finding.hang->cause)) : "",
      code(finding.kernel), prose(finding.message), block(details_text(finding, sources)));
  if (!finding.advice.empty()) text += fmt::format("**Advice:** {}\n\n", prose(finding.advice));
  if (const std::string seen = occurrences_text(finding); !seen.empty()) text += seen + ".\n\n";
  return text;
}

std::string findings_markdown(const Report& report, bool verbose, size_t bytes,
                              SourceFiles& sources) {
  constexpr size_t kNoticeBytes = 200;
  std::vector<const Finding*> shown;
  for (const Finding& finding : report.findings) {
    if (verbose || !is_harmless(finding)) shown.push_back(&finding);
  }
  std::ranges::stable_sort(shown, {}, &Finding::severity);
  std::string text;
  for (size_t i = 0; i < shown.size(); ++i) {
    const std::string next = finding_markdown(*shown[i], sources);
    if (text.size() + next.size() + kNoticeBytes > bytes) {
      return text + fmt::format("**{} would not fit in a comment.** {} all.\n\n",
                                counted(shown.size() - i, "more finding"), kElsewhere);
    }
    text += next;
  }
  return text;
}

}  // namespace

std::string opinion_markdown(const Opinion& opinion) {
  constexpr size_t kFrameBytes = 4'000;
  std::string cautions;
  for (const std::string& warning : opinion.warnings) {
    cautions += fmt::format("Caution: {}\n", harmless(warning));
  }
  if (!opinion.failure.empty()) cautions += fmt::format("None: {}\n", harmless(opinion.failure));
  return fmt::format(
      "## A model's opinion\n\nThis is from {}. It is no part of the verdict.\n\n{}{}",
      opinion.model.empty() ? "a language model" : code(opinion.model),
      block(opinion.text, kOpinionBytes - kFrameBytes), block(cautions, kFrameBytes / 2));
}

std::string document_markdown(const Document& document, bool verbose) {
  SourceFiles sources;
  std::string verdict = verdict_line(document.report, document.sought);
  verdict.pop_back();
  std::string head = fmt::format("## {}\n\n", prose(verdict));
  if (!document.command.empty()) head += fmt::format("**Command:** {}\n\n", code(document.command));
  std::string tail;
  if (document.reproduction) {
    tail += part("Reproduction", reproduction_text(*document.reproduction, sources));
  }
  tail += part("Where the warps stood", document.observations);
  tail += part("Not covered", omissions_text(document.report, verbose));
  const size_t left = kLongestComment - kOpinionBytes - head.size() - tail.size();
  return head + findings_markdown(document.report, verbose, left, sources) + tail +
         (document.opinion ? opinion_markdown(*document.opinion) : "");
}

}  // namespace warplens::report
