// The options that stress, reduce and reproduce share, and what they become.
#pragma once

#include <memory>

#include "campaign/listener.h"
#include "campaign/target.h"
#include "cli/setters.h"

namespace warplens::cli {

struct CampaignOptions {
  /// Its timeout and oracle hold the command's defaults until the flags are parsed.
  campaign::Target target;
  std::string library;
  std::vector<std::string> gpus;
  bool slurm = false;
  std::vector<std::string> sbatch_options;
  size_t slurm_width = 32;
  bool verbose = false;
};

/// Appends the shared flags, which write to `options`. The help shows the defaults that it holds.
void add_campaign_options(Command& command, CampaignOptions& options,
                          std::string_view timeout_help = "For each trial");

/// The flags that diagnose hands on to reproduce.
Option budget_option(std::chrono::milliseconds& budget);
Option trials_option(size_t& trials);

/// Completes `options.target` with the command's words. Returns 0, or says what is wrong and
/// returns the exit status.
int resolve_target(CampaignOptions& options, std::vector<std::string> words);

/// Prints to stderr.
campaign::Listener make_listener(const CampaignOptions& options);

/// Slurm's files go into a folder in `work_dir`. From here on, interrupts are caught.
Result<std::unique_ptr<campaign::Runner>> make_runner(const CampaignOptions& options,
                                                      const std::filesystem::path& work_dir);

/// Says why a campaign stopped, and returns the exit status: 128 plus the signal for an interrupt.
int fail_campaign(const Error& problem);

inline constexpr const char* kResumeHelp =
    "Go on with an unfinished campaign that had the same inputs\nDefault: on";

Command diagnose_command();
Command stress_command();
Command reduce_command();
Command reproduce_command();

}  // namespace warplens::cli
