// The settings that the runtime, `warplens trace` and `warplens check` share. One table defines
// them all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "trace/delays.h"
#include "trace/modes.h"
#include "trace/selection.h"
#include "trace/writer.h"

namespace warplens::trace {

enum class KernelEvents : uint8_t { kOff, kNoStack, kDedup, kFull };
enum class StackMode : uint8_t { kOff, kAuto, kAutoGil, kPython, kBacktrace };

/// Where the main log is repeated. kAuto puts only what concerns traces on stderr.
enum class Mirror : uint8_t { kOff, kAuto, kStdout, kStderr };

/// Which launches of the selected kernels are traced.
struct LaunchChoice {
  uint64_t skip = 0;
  uint64_t count = 0;  ///< 0 for no limit.
  std::string nvtx_range;
  bool profiler_api = false;
  uint32_t per_shape = 0;  ///< The first so many of each kernel and shape. 0 for all.

  bool is_every_launch() const {
    return skip == 0 && count == 0 && nvtx_range.empty() && !profiler_api && per_shape == 0;
  }
};

struct HangSettings {
  bool deadlock_detection = false;
  bool under_check = true;
  uint32_t kernel_timeout_s = 0;  ///< 0 for none, as is the next.
  uint32_t no_data_timeout_s = 0;

  bool has_timeout() const { return kernel_timeout_s != 0 || no_data_timeout_s != 0; }
};

struct Settings {
  ModeSet modes;
  std::vector<std::string> kernel_filters;  ///< Empty selects every kernel.
  std::filesystem::path output_dir;         ///< As given, so it may be relative.
  WriterOptions writer;
  bool dump_cubin = false;
  KernelEvents kernel_events = KernelEvents::kOff;
  int verbose = 0;
  std::filesystem::path cache_dir;  ///< Empty when the cache is off.
  uint32_t threads = 0;             ///< 0 to choose automatically.
  uint64_t channel_bytes = 0;       ///< 0 for the default.
  uint32_t channel_records = 0;

  Selection selection;
  /// As the user listed them, then those that analyses add. Nothing stands for random_delay.
  std::vector<std::optional<Mode>> mode_order;
  std::string kernel_regex;
  LaunchChoice launches;
  bool histogram = false;
  bool timeline = false;
  StackMode cpu_callstack = StackMode::kOff;
  Mirror mirror = Mirror::kOff;
  DelaySettings delays;
  std::filesystem::path delay_dump_path;
  std::filesystem::path delay_load_path;
  std::filesystem::path delay_receipt_path;
  HangSettings hangs;

  std::filesystem::path results_dir;  ///< Set when launches are to be checked.
  std::filesystem::path saved_traces_dir;
  uint64_t memory_limit_mb = 0;  ///< 0 for the default.

  std::map<std::string, std::string> given;  ///< The values that were set, by our variable.
  std::vector<std::string> warnings;

  bool rewrites_kernels() const { return !modes.empty() || delays.enabled; }
  bool writes_traces() const {
    return !modes.empty() && (results_dir.empty() || !saved_traces_dir.empty());
  }

  /// Whether deadlock_detection follows the waits. What a narrowed trace leaves out would look like
  /// arrivals that never came.
  bool follows_waits() const {
    return hangs.deadlock_detection && selection.ctas.empty() && selection.first_instruction == 0 &&
           selection.end_instruction == Selection().end_instruction;
  }

  /// `modes`, and those whose records stay out of the files.
  ModeSet probed_modes() const {
    ModeSet probed = modes;
    if (follows_waits()) probed.add(Mode::kRace);
    return probed;
  }

  /// By the filters and the regular expression together.
  bool selects_kernel(const std::string& mangled, const std::string& demangled) const;
};

/// How `warplens check` takes a setting. It inherits only those that cannot change its findings.
enum class UnderCheck : uint8_t { kNever, kFlag, kFlagOrVariable, kOwnFlag };

struct SettingSpec {
  const char* flags;       ///< Comma-separated spellings; empty if there is only the variable.
  const char* value_name;  ///< Null for a switch: `--flag` sets 1 and `--no-flag` sets 0.
  const char* variable;
  const char* peer_variable;  ///< CUTracer's name, read when `variable` is unset; may be null.
  const char* default_text;   ///< For people.
  const char* help;
  Status (*apply)(std::string_view value, Settings& settings);
  std::filesystem::path Settings::*folder = nullptr;  ///< Set for a setting that names a path.
  const char* old_variable = nullptr;                 ///< Read when both others are unset.
  const char* starts_group = nullptr;  ///< The heading of this setting and those that follow.
  UnderCheck under_check = UnderCheck::kNever;

  bool is_flag_of_trace() const { return *flags != '\0' && under_check != UnderCheck::kOwnFlag; }
  bool is_flag_of_check() const { return under_check != UnderCheck::kNever; }

  /// The first spelling with two dashes.
  std::string_view long_flag() const;

  /// In the order in which they are read.
  std::vector<const char*> variables() const;

  /// The name in the banner and the log, where scripts look for CUTracer's.
  const char* shown_name() const { return peer_variable ? peer_variable : variable; }
};

std::span<const SettingSpec> setting_specs();

/// A bad value is an error that names its variable, or its flag if the variable is one of
/// `set_by_flag`. An empty variable counts as unset.
Result<Settings> settings_from_environment(const std::set<std::string>& set_by_flag = {});

/// Whether there is no filter, or one of them is a substring of either name.
bool selects(std::span<const std::string> filters, std::string_view mangled,
             std::string_view demangled);

/// `NAME = value (description)` for each of CUTracer's settings, and for ours that were set.
std::vector<std::string> settings_echo(const Settings& settings);

/// The text of docs/settings.md.
std::string settings_page();

/// When `trace` started its command, in epoch nanoseconds. Files written since belong to this run.
inline constexpr const char* kRunStartVariable = "WARPLENS_RUN_START_NS";

inline constexpr const char* kResultsVariable = "WARPLENS_RESULTS_DIR";

/// NVTX loads the library that this names.
inline constexpr const char* kNvtxInjectionVariable = "NVTX_INJECTION64_PATH";

}  // namespace warplens::trace
