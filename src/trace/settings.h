// The settings that the runtime and `warplens trace` share. One table defines them all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "trace/modes.h"
#include "trace/writer.h"

namespace warplens::trace {

struct Settings {
  ModeSet modes;
  std::vector<std::string> kernel_filters;  ///< Empty selects every kernel.
  std::filesystem::path output_dir;         ///< As given, so it may be relative.
  WriterOptions writer;
  bool dump_cubin = false;
  bool kernel_events = false;
  int verbose = 0;
  std::filesystem::path cache_dir;  ///< Empty when the cache is off.
  uint32_t threads = 0;             ///< 0 to choose automatically.
  uint64_t channel_bytes = 0;       ///< 0 for the default.
};

struct SettingSpec {
  const char* flags;       ///< Comma-separated spellings.
  const char* value_name;  ///< Null for a switch: `--flag` sets 1 and `--no-flag` sets 0.
  const char* variable;
  const char* peer_variable;  ///< CUTracer's name, read when `variable` is unset; may be null.
  const char* default_text;   ///< For people.
  const char* help;
  Status (*apply)(std::string_view value, Settings& settings);
  std::filesystem::path Settings::*folder = nullptr;  ///< Set for a setting that names a folder.
};

std::span<const SettingSpec> setting_specs();

/// A bad value is an error that names its variable. An empty variable counts as unset.
Result<Settings> settings_from_environment();

/// Whether there is no filter, or one of them is a substring of either name.
bool selects(std::span<const std::string> filters, std::string_view mangled,
             std::string_view demangled);

}  // namespace warplens::trace
