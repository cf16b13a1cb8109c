// One process under `warplens check`: it accounts for every launch, with probes or without.
#pragma once

#include <span>

#include "runtime/launch_check.h"
#include "runtime/launch_lines.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Null unless the settings name a results folder.
Result<std::unique_ptr<CheckOutput>> open_check_output(const trace::Settings& settings,
                                                       MakeDetector make_detector);

/// Counts those that have no LaunchCheck: the skipped ones, and those that need no probes.
void count_unprobed(const CheckOutput& output, std::span<const LaunchLine> launches);

/// Tells `warplens check`, if it runs this process, that the runtime could not start.
void report_failed_start(const std::string& reason);

}  // namespace warplens::runtime
