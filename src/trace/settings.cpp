#include "trace/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace warplens::trace {
namespace {

template <typename T>
Status set_number(std::string_view value, uint64_t low, uint64_t high, T& target) {
  const auto number = parse_unsigned(value);
  if (!number || *number < low || *number > high) {
    return Error{fmt::format("'{}' is not a whole number from {} to {}", value, low, high)};
  }
  target = static_cast<T>(*number);
  return {};
}

Status set_modes(std::string_view value, Settings& settings) {
  WL_ASSIGN(settings.modes, parse_modes(value));
  settings.dump_cubin = !settings.modes.empty();
  return {};
}

Status set_filters(std::string_view value, Settings& settings) {
  const auto filters = split_list(value, ',');
  settings.kernel_filters.assign(filters.begin(), filters.end());
  return {};
}

Status set_output_dir(std::string_view value, Settings& settings) {
  settings.output_dir = value;
  return {};
}

Status set_format(std::string_view value, Settings& settings) {
  WL_ASSIGN(settings.writer.format, parse_format(value));
  return {};
}

Status set_zstd_level(std::string_view value, Settings& settings) {
  return set_number(value, 1, 22, settings.writer.zstd_level);
}

Status set_dump_cubin(std::string_view value, Settings& settings) {
  return set_number(value, 0, UINT32_MAX, settings.dump_cubin);
}

Status set_kernel_events(std::string_view value, Settings& settings) {
  const std::string lower = to_lower_ascii(value);
  settings.kernel_events =
      lower == "1" || lower == "dedup" || lower == "full" || lower == "nostack";
  if (settings.kernel_events || lower == "0") return {};
  return Error{fmt::format("unknown value '{}'", value), "choose 0, 1, nostack, dedup or full"};
}

Status set_verbose(std::string_view value, Settings& settings) {
  return set_number(value, 0, 2, settings.verbose);
}

Status set_cache_dir(std::string_view value, Settings& settings) {
  settings.cache_dir = value == "off" ? std::string_view() : value;
  return {};
}

Status set_threads(std::string_view value, Settings& settings) {
  return set_number(value, 0, 256, settings.threads);
}

Status set_channel_bytes(std::string_view value, Settings& settings) {
  return set_number(value, 0, uint64_t{16} << 30, settings.channel_bytes);
}

// Applied in this order: the modes decide the default of --dump-cubin.
constexpr SettingSpec kSpecs[] = {
    {"-i,--instrument", "MODES", "WARPLENS_INSTRUMENT", "CUTRACER_INSTRUMENT",
     "none, launches are only logged",
     "Comma list of opcode_only, reg_trace, mem_addr_trace and mem_value_trace", set_modes},
    {"-k,--kernel-filters", "LIST", "WARPLENS_KERNEL_FILTERS", "KERNEL_FILTERS", "every kernel",
     "Comma list of substrings of the mangled or demangled kernel name", set_filters},
    {"-o,--output-dir,--trace-output-dir", "DIR", "WARPLENS_OUTPUT_DIR", "CUTRACER_OUTPUT_DIR",
     "the current directory", "Where all output goes; created if missing", set_output_dir,
     &Settings::output_dir},
    {"--trace-format", "FORMAT", "WARPLENS_TRACE_FORMAT", "CUTRACER_TRACE_FORMAT", "ndjson",
     "ndjson, zstd or wlt", set_format},
    {"--zstd-level", "N", "WARPLENS_ZSTD_LEVEL", "CUTRACER_ZSTD_LEVEL", "2",
     "Compression level of zstd and wlt, 1 to 22", set_zstd_level},
    {"--dump-cubin", nullptr, "WARPLENS_DUMP_CUBIN", "CUTRACER_DUMP_CUBIN", "on with any mode",
     "Write each traced kernel's original cubin", set_dump_cubin},
    {"--kernel-events", "KIND", "WARPLENS_KERNEL_EVENTS", "CUTRACER_KERNEL_EVENTS", "0",
     "1, nostack, dedup or full lists every launch in a file; none of them records call stacks yet",
     set_kernel_events},
    {"-v,--verbose", "N", "WARPLENS_VERBOSE", "TOOL_VERBOSE", "0", "Detail of the log, 0 to 2",
     set_verbose},
    {"--cache-dir", "DIR", "WARPLENS_CACHE_DIR", nullptr,
     "$XDG_CACHE_HOME/warplens or ~/.cache/warplens",
     "Where work on kernels is kept between runs, or off", set_cache_dir, &Settings::cache_dir},
    {"--threads", "N", "WARPLENS_THREADS", nullptr, "0, automatic",
     "Threads that drain and write records, up to 256", set_threads},
    {"--channel-bytes", "N", "WARPLENS_CHANNEL_BYTES", nullptr, "0, automatic",
     "Size of the buffer between GPU and host, up to 16 GiB", set_channel_bytes},
};

/// CUTracer's variables that change what is recorded. Ignoring one would give a different trace
/// than the user asked for.
constexpr const char* kUnsupportedPeerVariables[] = {"CUTRACER_ANALYSIS",
                                                     "CUTRACER_INSTR_CATEGORIES",
                                                     "CUTRACER_INSTRUMENT_IPOINT",
                                                     "CUTRACER_INSTRUMENT_IPOINT_UNIFORM",
                                                     "INSTR_BEGIN",
                                                     "INSTR_END"};

std::filesystem::path default_cache_dir() {
  const std::filesystem::path xdg = environment_value("XDG_CACHE_HOME");
  if (xdg.is_absolute()) return xdg / "warplens";
  const std::filesystem::path home = environment_value("HOME");
  return home.empty() ? home : home / ".cache/warplens";
}

}  // namespace

std::span<const SettingSpec> setting_specs() { return kSpecs; }

Result<Settings> settings_from_environment() {
  for (const char* variable : kUnsupportedPeerVariables) {
    if (!environment_value(variable).empty()) {
      return Error{fmt::format("CUTracer's setting {} is not supported yet", variable), "unset it"};
    }
  }
  Settings settings{.output_dir = ".", .cache_dir = default_cache_dir()};
  for (const SettingSpec& spec : kSpecs) {
    const bool use_peer = spec.peer_variable && environment_value(spec.variable).empty();
    const char* variable = use_peer ? spec.peer_variable : spec.variable;
    const std::string_view value = environment_value(variable);
    if (value.empty()) continue;
    if (const Status applied = spec.apply(value, settings); !applied.ok()) {
      return Error{fmt::format("{}: {}", variable, applied.error().what), applied.error().hint};
    }
  }
  return settings;
}

bool selects(std::span<const std::string> filters, std::string_view mangled,
             std::string_view demangled) {
  return filters.empty() || std::ranges::any_of(filters, [&](const std::string& filter) {
           return mangled.find(filter) != mangled.npos || demangled.find(filter) != demangled.npos;
         });
}

}  // namespace warplens::trace
