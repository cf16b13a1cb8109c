// A report as it is delivered: the findings, and what an investigation or a model added to them.
#pragma once

#include "report/report.h"

namespace warplens::report {

struct FailureRate {
  uint64_t failures = 0;
  uint64_t trials = 0;

  bool operator==(const FailureRate&) const = default;
};

/// The attempt to make a race go wrong. Its JSON key is `reproduction`.
struct Reproduction {
  bool reproduced = false;
  std::string method;  ///< "reproduce", or "stress" for random delays that were then reduced.
  std::string delay;   ///< As "stall warp 0 for 20 us".
  std::vector<analysis::CodePlace> points;
  std::optional<FailureRate> with_delay;
  std::optional<FailureRate> without_delay;
  std::string replay_command;  ///< A shell line.
  std::string note;            ///< What was tried in vain, or why nothing was.

  bool operator==(const Reproduction&) const = default;
};

/// What a language model made of the evidence. Its JSON key is `model_opinion`.
struct Opinion {
  std::string model;
  std::string text;
  std::vector<std::string> warnings;  ///< Citations that the evidence lacks, or a cut-off reply.
  std::string failure;                ///< Why there is no text.

  bool operator==(const Opinion&) const = default;
};

/// The values of Document::sought. Text has a section for each class of bug under the last.
inline constexpr std::string_view kRaces = "races";
inline constexpr std::string_view kHangs = "hangs";
inline constexpr std::string_view kRacesOrHangs = "races or hangs";

struct Document {
  Report report;
  std::string sought = "races";  ///< As in "no races".
  std::string command;           ///< The shell line that was examined, if any. Key `command`.
  std::optional<Reproduction> reproduction;
  std::optional<Opinion> opinion;
  std::string observations;  ///< Lines on where the warps stood, from a debugger or a trace.
  std::string traces_json;   ///< The array under the key `traces`, or empty.

  bool operator==(const Document&) const = default;
};

}  // namespace warplens::report
