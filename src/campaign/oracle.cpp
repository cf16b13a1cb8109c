#include "campaign/oracle.h"

#include <fmt/format.h>

#include "support/text.h"
#include "trace/settings_values.h"

namespace warplens::campaign {

Verdict Oracle::judge(const TrialResult& result) const {
  if (result.end == TrialEnd::kLost) return Verdict::kInfraError;
  if (result.end == TrialEnd::kTimedOut) {
    return timeout_reproduces ? Verdict::kReproduced : Verdict::kTimedOut;
  }
  const int status = result.status;
  if (not_interesting.contains(status)) return Verdict::kNotReproduced;
  if (failure == Failure::kListed && failure_codes.contains(status)) return Verdict::kReproduced;
  if (status == 0)
    return failure == Failure::kZero ? Verdict::kReproduced : Verdict::kNotReproduced;
  if (status == 126 || status == 127) return Verdict::kInfraError;
  if (failure == Failure::kNonZero) return Verdict::kReproduced;
  return failure == Failure::kZero && not_interesting.empty() ? Verdict::kNotReproduced
                                                              : Verdict::kInfraError;
}

Status Oracle::set_failure(std::string_view text) {
  const std::string word = to_lower_ascii(trim_spaces(text));
  failure_codes.clear();
  if (word == "zero" || word == "nonzero") {
    failure = word == "zero" ? Failure::kZero : Failure::kNonZero;
    return {};
  }
  const auto codes = parse_exit_codes(text);
  if (!codes.ok()) return Error{codes.error().what, "give nonzero, zero, or statuses as in 1,134"};
  failure = Failure::kListed;
  failure_codes = *codes;
  return {};
}

Status Oracle::check() const {
  for (const int status : not_interesting) {
    if (failure_codes.contains(status) || (status == 0 && failure == Failure::kZero)) {
      return Error{fmt::format("exit status {} would mean both a race and none", status),
                   "change --failure or --not-interesting-exit-codes"};
    }
  }
  return {};
}

std::string Oracle::describe() const {
  std::string text = failure == Failure::kZero ? "exit status 0" : "a non-zero exit status";
  if (failure == Failure::kListed) {
    text = fmt::format("exit status {}", fmt::join(failure_codes, " or "));
  }
  return timeout_reproduces ? text + " or a timeout" : text;
}

Result<std::set<int>> parse_exit_codes(std::string_view list) {
  std::set<int> codes;
  for (const std::string_view item : trace::list_items(list)) {
    WL_ASSIGN(const uint64_t code, trace::parse_number(item, 0, 255));
    codes.insert(static_cast<int>(code));
  }
  if (codes.empty()) return Error{"the list of exit statuses is empty"};
  return codes;
}

std::string describe_trial(Verdict verdict, const TrialResult& result) {
  constexpr const char* kTexts[] = {"reproduced", "not reproduced", "no verdict",
                                    "infrastructure error", "no delays were applied"};
  std::string end = result.end == TrialEnd::kTimedOut
                        ? "timed out"
                        : fmt::format("exit status {}", result.status);
  if (!result.problem.empty()) end = result.problem;
  return fmt::format("{} ({}, {:.1f} s{}{})", kTexts[static_cast<size_t>(verdict)], end,
                     result.seconds, result.place.empty() ? "" : " on ", result.place);
}

}  // namespace warplens::campaign
