// Runs trials: here, on several GPUs, or on a cluster.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::campaign {

/// One run of the user's command, with no shell.
struct Trial {
  std::vector<std::string> command;
  /// Changes to this process's environment. Nothing unsets a variable.
  std::map<std::string, std::optional<std::string>> environment;
  std::chrono::milliseconds timeout{};
  std::filesystem::path log;  ///< Receives both output streams.
};

enum class TrialEnd : uint8_t {
  kExited,  ///< A signal counts as 128 plus its number.
  kTimedOut,
  kLost,  ///< It could not start, or was cancelled or pre-empted in every attempt. No verdict.
};

struct TrialResult {
  TrialEnd end = TrialEnd::kLost;
  int status = 0;
  double seconds = 0;
  unsigned attempts = 1;
  std::string place;     ///< The GPU or node; empty if it was not chosen.
  std::string residual;  ///< host::residual_json, taken just before the dispatch; may be empty.
  std::string problem;   ///< Why it was lost.
};

class Runner {
 public:
  /// Receives each result as it comes, on the calling thread. False ends the remaining trials.
  using Sink = std::function<bool(size_t trial, const TrialResult& result)>;

  virtual ~Runner() = default;

  /// How many trials are worth handing over at once.
  virtual size_t width() const = 0;

  /// Returns early after an interrupt. No process or job of these trials outlives the call.
  virtual Status run(std::span<const Trial> trials, const Sink& sink) = 0;
};

/// From now on SIGINT, SIGTERM and SIGHUP only make `interruption` non-zero.
void catch_interrupts();
/// The signal that asked the campaign to stop, or 0.
int interruption();

}  // namespace warplens::campaign
