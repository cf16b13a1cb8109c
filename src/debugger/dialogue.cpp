#include "debugger/dialogue.h"

#include <fmt/core.h>

#include <charconv>

#include "support/text.h"

namespace warplens::debugger {
namespace {

constexpr const char* kLetRun = "(let it run)";
constexpr std::string_view kTook = "> (that took ";
constexpr Milliseconds kNotableDelay{1000};

std::string host_memory_question(uint64_t address) {
  return fmt::format("(is {:#x} host memory)", address);
}

bool changes_focus(std::string_view question) {
  return question.find("-cuda-focus-switch") != std::string_view::npos;
}

Milliseconds parse_seconds(std::string_view text) {
  double seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return std::chrono::round<Milliseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace

Result<std::string> RecordingConsole::keep(const std::string& question, Milliseconds expected,
                                           const std::function<Result<std::string>()>& ask) {
  dialogue_ << "> " << question << '\n' << std::flush;
  const auto asked = now();
  Result<std::string> answer = ask();
  const std::chrono::duration<double> took = now() - asked - expected;
  dialogue_ << (answer.ok() ? *answer : answer.error().what) << '\n';
  if (took >= kNotableDelay) dialogue_ << fmt::format("{}{:.1f} s)\n", kTook, took.count());
  dialogue_.flush();
  return answer;
}

Result<std::string> RecordingConsole::run(const std::string& command) {
  return keep(command, {}, [&] { return console_.run(command); });
}

Result<std::string> RecordingConsole::let_run(Milliseconds time) {
  return keep(kLetRun, time, [&] { return console_.let_run(time); });
}

bool RecordingConsole::is_host_memory(uint64_t address) {
  const auto ask = [&] { return std::string(console_.is_host_memory(address) ? "yes" : "no"); };
  return *keep(host_memory_question(address), {}, ask) == "yes";
}

ReplayingConsole::ReplayingConsole(std::string_view dialogue) : stops_(1) {
  std::string focus;
  Answer* answer = nullptr;
  for (const std::string_view line : split_list(dialogue, '\n')) {
    if (!line.starts_with("> ")) {
      if (answer != nullptr) answer->text.append(line).push_back('\n');
      continue;
    }
    if (line.starts_with(kTook) && answer != nullptr) {
      answer->took = parse_seconds(line.substr(kTook.size()));
      continue;
    }
    const std::string question(line.substr(2));
    if (question == kLetRun) stops_.emplace_back();
    if (question == kLetRun || changes_focus(question)) focus = question;
    answer = &(stops_.back()[{focus, question}] = {});
  }
}

Result<std::string> ReplayingConsole::run(const std::string& command) {
  if (command == kLetRun || changes_focus(command)) focus_ = command;
  const auto found = stops_.front().find({focus_, command});
  if (found == stops_.front().end()) return Error{"the dialogue has no answer to: " + command};
  now_ += found->second.took;
  return found->second.text;
}

Result<std::string> ReplayingConsole::let_run(Milliseconds time) {
  if (stops_.size() == 1) return Error{"the dialogue has ended"};
  stops_.pop_front();
  now_ += time;
  return run(kLetRun);
}

bool ReplayingConsole::is_host_memory(uint64_t address) {
  const Result<std::string> answer = run(host_memory_question(address));
  return !answer.ok() || answer->starts_with("yes");
}

}  // namespace warplens::debugger
