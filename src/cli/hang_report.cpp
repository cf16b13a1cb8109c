#include "cli/hang_report.h"

#include <fmt/format.h>

#include "cli/commands.h"

namespace warplens::cli {

std::string collect_examinations(std::span<const debugger::Examination> examinations,
                                 report::Collector& collector) {
  std::map<std::string, std::vector<pid_t>> alike;
  for (const debugger::Examination& examination : examinations) {
    const debugger::Verdict& verdict = examination.verdict;
    if (examination.failure) {
      collector.add(report::Unchecked{"", examination.failure->message()});
      for (const std::string& note : verdict.notes) warn(note);
      continue;
    }
    collector.add(verdict.found);
    if (!verdict.kernel.empty()) collector.add_checked(verdict.kernel, 1);
    alike[debugger::verdict_text(verdict)].push_back(examination.pid);
  }
  std::string verdicts;
  for (const auto& [text, pids] : alike) {
    if (examinations.size() > 1) verdicts += fmt::format("Processes: {}\n", fmt::join(pids, " "));
    verdicts += text + '\n';
  }
  return verdicts;
}

}  // namespace warplens::cli
