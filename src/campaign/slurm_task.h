// A trial on a node: the script that starts it, its run, and the file that brings its result back.
#pragma once

#include <string_view>

#include "campaign/runner.h"

namespace warplens::campaign {

struct TaskReport {
  TrialResult result;
  std::vector<std::string> warnings;  ///< Of residual memory on the node.
};

std::string task_report_text(const TaskReport& report);
/// Nothing unless the text is whole.
std::optional<TaskReport> parse_task_report(std::string_view text);

/// As one word of a POSIX shell.
std::string quote_for_sh(std::string_view word);

/// The shell command with which `warplens` runs `trial` and writes to `report`.
std::string task_command(const std::filesystem::path& warplens, const Trial& trial,
                         const std::filesystem::path& report);

/// A batch script that runs the command of its array index in `directory`.
std::string array_script(const std::filesystem::path& directory,
                         std::span<const std::string> commands);

/// On the node. It fails, and writes no report, if Slurm has had a hand in how the trial ended.
Status run_slurm_task(const Trial& trial, const std::filesystem::path& report_path);

}  // namespace warplens::campaign
