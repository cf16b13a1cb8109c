#include "runtime/run_check.h"

#include <map>

#include "report/sampling.h"
#include "support/text.h"

namespace warplens::runtime {

Result<std::unique_ptr<CheckOutput>> open_check_output(const trace::Settings& settings,
                                                       MakeDetector make_detector) {
  if (settings.results_dir.empty()) return std::unique_ptr<CheckOutput>();
  WL_ASSIGN(auto journal, report::Journal::create(settings.results_dir));
  analysis::race::CheckOptions options{.shared_memory_only = settings.selection.shared_memory_only};
  if (settings.memory_limit_mb != 0) options.memory_limit_bytes = settings.memory_limit_mb << 20;
  return std::make_unique<CheckOutput>(CheckOutput{std::move(journal), std::move(make_detector),
                                                   std::move(options),
                                                   settings.launches.per_shape});
}

void count_unprobed(const CheckOutput& output, std::span<const LaunchLine> launches) {
  report::Skipped filtered{"kernels that -k or --kernel-regex leaves out", 0};
  report::Skipped unchosen{
      "launches that --launch-skip, --launch-count, --nvtx-range or --profiler-api leaves out", 0};
  report::Skipped repeats = report::skipped_repeats(output.launches_per_shape, 0);
  std::map<const Kernel*, uint64_t> clean;
  for (const LaunchLine& line : launches) {
    if (line.choice == Choice::kRepeat) {
      ++repeats.count;
    } else if (!line.is_chosen()) {
      ++(line.kernel->matches_filter ? unchosen : filtered).count;
    } else if (needs_no_probes(*line.kernel, line.config.dynamic_shared_bytes)) {
      ++clean[line.kernel];
    }
  }
  for (const report::Skipped* skipped : {&filtered, &unchosen, &repeats}) {
    if (skipped->count > 0) output.journal->add(*skipped);
  }
  for (const auto& [kernel, count] : clean) output.count_checked(kernel->demangled, count);
}

void report_failed_start(const std::string& reason) {
  // Not through the settings, which may be what failed.
  const std::string_view folder = environment_value(trace::kResultsVariable);
  if (folder.empty()) return;
  const auto journal = report::Journal::create(folder);
  if (!journal.ok()) return;
  (*journal)->add(analysis::Unchecked{"", "the runtime could not start: " + reason});
}

}  // namespace warplens::runtime
