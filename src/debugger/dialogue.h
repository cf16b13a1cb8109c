// A console's questions and answers as text: a line "> QUESTION", then the lines of its answer.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <ostream>

#include "debugger/console.h"

namespace warplens::debugger {

/// Writes as it goes, and notes slow answers, so that a run that is killed shows where it stood.
/// The time for which the process was let run does not count.
class RecordingConsole : public Console {
 public:
  RecordingConsole(Console& console, std::ostream& dialogue)
      : console_(console), dialogue_(dialogue) {}

  Result<std::string> run(const std::string& command) override;
  Result<std::string> let_run(Milliseconds time) override;
  bool is_host_memory(uint64_t address) override;
  void defer_interrupts(bool defer) override { console_.defer_interrupts(defer); }
  std::chrono::steady_clock::time_point now() override { return console_.now(); }

 private:
  Result<std::string> keep(const std::string& question, Milliseconds expected,
                           const std::function<Result<std::string>()>& ask);

  Console& console_;
  std::ostream& dialogue_;
};

/// Answers from the stop that it is at, in any order, so a recording outlives small changes to
/// the questions.
class ReplayingConsole : public Console {
 public:
  explicit ReplayingConsole(std::string_view dialogue);

  Result<std::string> run(const std::string& command) override;
  Result<std::string> let_run(Milliseconds time) override;
  bool is_host_memory(uint64_t address) override;
  /// Of the answers, only those that were noted as slow take time.
  std::chrono::steady_clock::time_point now() override { return now_; }

 private:
  struct Answer {
    std::string text;
    Milliseconds took{};
  };
  /// Answers by the last change of focus and the question.
  using Stop = std::map<std::pair<std::string, std::string>, Answer>;

  std::deque<Stop> stops_;
  std::string focus_;
  std::chrono::steady_clock::time_point now_;
};

}  // namespace warplens::debugger
