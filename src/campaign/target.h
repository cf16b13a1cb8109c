// The command under test, and how a trial of it gets the tracer.
#pragma once

#include "campaign/oracle.h"
#include "campaign/runner.h"

namespace warplens::campaign {

using Variables = std::map<std::string, std::string>;

struct Target {
  std::vector<std::string> command;
  Variables variables;            ///< From the command's leading VAR=x words.
  std::filesystem::path library;  ///< From find_library.
  std::string kernel_filters;
  std::chrono::milliseconds timeout{};
  Oracle oracle;
  /// The program and its files. Once one of them changes, earlier verdicts no longer hold.
  std::vector<std::string> inputs;
};

/// A trial with the mode random_delay, whose files go to the absolute folder `scratch`. `settings`
/// are by WARPLENS_ variable, and are set under CUTracer's names too, for scripts that read those.
/// They outrank the target's variables. Of inherited settings, only those for resources remain.
Trial delayed_trial(const Target& target, const std::filesystem::path& scratch,
                    const Variables& settings);

/// One that replays the delay config at the absolute path `config`.
Trial replay_trial(const Target& target, const std::filesystem::path& scratch,
                   const std::filesystem::path& config);

/// One with no tracer.
Trial native_trial(const Target& target, const std::filesystem::path& scratch);

/// Whether the tracer was loaded in the trial that had this folder.
bool tracer_was_loaded(const std::filesystem::path& scratch);

/// What the tracer said in the trial that had this folder.
struct Receipt {
  bool has_delayed = false;      ///< A kernel ran with delays, and never without.
  std::set<std::string> native;  ///< Mangled.
};
Receipt read_receipt(const std::filesystem::path& scratch);

/// A shell line that runs the target with the delays of `config`.
std::string replay_line(const Target& target, const std::filesystem::path& config);

/// All that the verdicts of the target's trials depend on, as far as can be known from here.
std::string target_identity(const Target& target);

}  // namespace warplens::campaign
