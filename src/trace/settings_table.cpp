// Every setting: its flags, its variables, its help, and what it does to Settings.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "trace/settings.h"
#include "trace/settings_values.h"

/// A setter, which sees `value` and `settings`.
#define WL_SETTER(...)                                                        \
  [](std::string_view value, [[maybe_unused]] Settings& settings) -> Status { \
    __VA_ARGS__;                                                              \
    return {};                                                                \
  }
#define WL_PARSED(member, result) WL_SETTER(WL_ASSIGN(settings.member, result))
#define WL_NUMBER(member, low, high) WL_PARSED(member, parse_number(value, low, high))

namespace warplens::trace {
namespace {

enum class Analysis : uint8_t { kHistogram, kDeadlocks, kDelays, kTimeline };

constexpr Word<Analysis> kAnalyses[] = {{"proton_instr_histogram", Analysis::kHistogram},
                                        {"deadlock_detection", Analysis::kDeadlocks},
                                        {"random_delay", Analysis::kDelays},
                                        {"timeline", Analysis::kTimeline}};
constexpr Word<Format> kFormats[] = {{"ndjson", Format::kNdjson, "2"},
                                     {"zstd", Format::kZstd, "1"},
                                     {"wlt", Format::kWlt},
                                     {"text", Format::kText, "0"},
                                     {"clp", Format::kClp, "3"}};
constexpr Word<KernelEvents> kEvents[] = {{"0", KernelEvents::kOff, "off"},
                                          {"dedup", KernelEvents::kDedup, "1"},
                                          {"full", KernelEvents::kFull},
                                          {"nostack", KernelEvents::kNoStack}};
constexpr Word<StackMode> kStacks[] = {{"auto", StackMode::kAuto, "1"},
                                       {"auto_gil", StackMode::kAutoGil},
                                       {"pytorch", StackMode::kPython},
                                       {"backtrace", StackMode::kBacktrace},
                                       {"0", StackMode::kOff, "off"}};
constexpr Word<Mirror> kMirrors[] = {{"auto", Mirror::kAuto},
                                     {"stdout", Mirror::kStdout},
                                     {"stderr", Mirror::kStderr},
                                     {"off", Mirror::kOff, "0"}};
constexpr Word<bool> kOnlyShared[] = {{"shared", true}, {"all", false}};
constexpr Word<Compat> kReleases[] = {{"0.3.0", Compat::kRelease030},
                                      {"current", Compat::kCurrent}};

void add_delays(Settings& settings) {
  if (!std::exchange(settings.delays.enabled, true)) settings.mode_order.emplace_back();
  settings.dump_cubin = true;
}

void add_mode(Mode mode, Settings& settings) {
  if (!settings.modes.has(mode)) settings.mode_order.emplace_back(mode);
  settings.modes.add(mode);
  settings.dump_cubin = true;
}

Status set_modes(std::string_view value, Settings& settings) {
  WL_TRY(parse_modes(value));
  for (const std::string_view name : list_items(value)) {
    if (const auto mode = find_mode(name)) add_mode(*mode, settings);
    if (name == kDelayModeName) add_delays(settings);
  }
  return {};
}

Status set_analyses(std::string_view value, Settings& settings) {
  for (const std::string_view name : list_items(value)) {
    WL_ASSIGN(const Analysis analysis, parse_word("analysis", name, kAnalyses));
    if (analysis == Analysis::kDelays) {
      add_delays(settings);
    } else if (analysis == Analysis::kHistogram || analysis == Analysis::kTimeline) {
      (analysis == Analysis::kTimeline ? settings.timeline : settings.histogram) = true;
      add_mode(Mode::kOpcodeOnly, settings);
    } else {
      add_mode(Mode::kRegTrace, settings);
      settings.hangs.deadlock_detection = true;
    }
  }
  return {};
}

void set_ipoint(std::optional<Mode> mode, Ipoint ipoint, Settings& settings) {
  if (mode) {
    settings.selection.ipoints[*mode] = ipoint;
  } else {
    settings.delays.policy.after = ipoint == Ipoint::kAfter;
  }
}

Status set_uniform_ipoint(std::string_view value, Settings& settings) {
  WL_ASSIGN(const Ipoint ipoint, parse_ipoint(value));
  for (const auto mode : settings.mode_order) set_ipoint(mode, ipoint, settings);
  return {};
}

Status set_ipoints(std::string_view value, Settings& settings) {
  if (settings.given.contains("WARPLENS_INSTRUMENT_IPOINT_UNIFORM")) {
    return Error{"one point for all modes is set too", "set only one of the two"};
  }
  const std::vector<std::string_view> items = list_items(value);
  if (items.size() != settings.mode_order.size()) {
    std::vector<std::string_view> names;
    names.reserve(settings.mode_order.size());
    for (const auto mode : settings.mode_order)
      names.push_back(mode ? mode_name(*mode) : kDelayModeName);
    return Error{fmt::format("'{}' does not give one point for each mode", value),
                 fmt::format("the modes, in order, are [{}]", fmt::join(names, ","))};
  }
  for (size_t i = 0; i < items.size(); ++i) {
    WL_ASSIGN(const Ipoint ipoint, parse_ipoint(items[i]));
    set_ipoint(settings.mode_order[i], ipoint, settings);
  }
  return {};
}

Status set_filters(std::string_view value, Settings& settings) {
  const auto filters = split_list(value, ',');
  settings.kernel_filters.assign(filters.begin(), filters.end());
  return {};
}

Status set_regex(std::string_view value, Settings& settings) {
  settings.kernel_regex = value;
  WL_TRY(regex_finds(settings.kernel_regex, ""));
  return {};
}

Status set_size_limit(std::string_view value, Settings& settings) {
  WL_ASSIGN(const uint64_t mebibytes, parse_number(value, 0, UINT32_MAX));
  settings.writer.size_limit_bytes = mebibytes << 20;
  return {};
}

Status set_index_or_off(std::string_view value, uint64_t high, std::optional<uint32_t>& index) {
  if (value == "-1") return {};
  WL_ASSIGN(index, parse_number(value, 0, high));
  return {};
}

Status set_delay_patterns(std::string_view value, Settings& settings) {
  const auto patterns = list_items(value);
  settings.delays.patterns.assign(patterns.begin(), patterns.end());
  return {};
}

Status set_warpgroups(std::string_view value, Settings& settings) {
  if (value == "-1") return {};
  for (const std::string_view item : list_items(value)) {
    WL_ASSIGN(const uint64_t warpgroup, parse_number(item, 0, 7));
    settings.delays.warpgroup_mask |= 0xfU << (4 * warpgroup);
  }
  return {};
}

/// Whatever else is set, a checked process records races and leaves only what was asked for.
Status set_results_dir(std::string_view value, Settings& settings) {
  settings.results_dir = value;
  settings.output_dir = settings.saved_traces_dir.empty() ? value : settings.saved_traces_dir;
  settings.modes = {Mode::kRace};
  settings.mode_order = {Mode::kRace};
  settings.histogram = settings.timeline = settings.dump_cubin = settings.hangs.deadlock_detection =
      false;
  settings.kernel_events = KernelEvents::kOff;
  settings.cpu_callstack = StackMode::kOff;
  settings.mirror = Mirror::kOff;
  return {};
}

Status set_fast(std::string_view value, Settings& settings) {
  WL_ASSIGN(const bool is_on, parse_switch(value));
  if (!is_on || settings.results_dir.empty()) return {};
  settings.launches.per_shape = 2;
  settings.selection.end_clusters = 4;
  return {};
}

constexpr SettingSpec checked(SettingSpec spec, UnderCheck how = UnderCheck::kFlag) {
  spec.under_check = how;
  return spec;
}

constexpr SettingSpec inherited(SettingSpec spec) {
  return checked(spec, UnderCheck::kFlagOrVariable);
}

constexpr SettingSpec group(const char* heading, SettingSpec first) {
  first.starts_group = heading;
  return first;
}

// Applied in this order: the modes decide what the points mean and the default of --dump-cubin.
// Scripts find launches in the log by the word LAUNCH, so no variable has it in its name.
constexpr SettingSpec kSpecs[] = {
    group("What to record",
          {"-i,--instrument", "MODES", "WARPLENS_INSTRUMENT", "CUTRACER_INSTRUMENT", "none",
           "Comma list of opcode_only, reg_trace, mem_addr_trace, mem_value_trace, tma_trace, "
           "race and random_delay; with none, launches are only logged",
           set_modes}),
    {"-a,--analysis", "LIST", "WARPLENS_ANALYSIS", "CUTRACER_ANALYSIS", "none",
     "proton_instr_histogram adds opcode_only, and counts the instructions between clock reads; "
     "deadlock_detection adds reg_trace, and explains and ends a hang; "
     "random_delay adds that mode; timeline records waits, TMA and MMA with the GPU's time, for "
     "export, by default in CTAs 0-3",
     set_analyses},
    {"--instr-begin", "N", "WARPLENS_INSTR_BEGIN", "INSTR_BEGIN", "0",
     "Index of the first instruction to record",
     WL_NUMBER(selection.first_instruction, 0, UINT32_MAX)},
    {"--instr-end", "N", "WARPLENS_INSTR_END", "INSTR_END", "4294967295",
     "Index after the last instruction to record",
     WL_NUMBER(selection.end_instruction, 0, UINT32_MAX)},
    {"--instr-categories", "LIST", "WARPLENS_INSTR_CATEGORIES", "CUTRACER_INSTR_CATEGORIES", "all",
     "Comma list of mma, tma and sync; narrows opcode_only, reg_trace and tma_trace",
     WL_PARSED(selection.categories, parse_categories(value))},
    {"--ipoint-uniform", "POINT", "WARPLENS_INSTRUMENT_IPOINT_UNIFORM",
     "CUTRACER_INSTRUMENT_IPOINT_UNIFORM", "before, but after for mem_value_trace",
     "Take every record before (b) or after (a) its instruction", set_uniform_ipoint},
    {"--ipoint", "POINTS", "WARPLENS_INSTRUMENT_IPOINT", "CUTRACER_INSTRUMENT_IPOINT", "none",
     "One such point for each mode, in the order of --instrument and then --analysis", set_ipoints},
    {"--ctas", "RANGES", "WARPLENS_CTAS", nullptr, "all",
     "Linear ids of the CTAs that write records, such as 0-3,17; up to 32 ranges",
     WL_PARSED(selection.ctas, parse_cta_ranges(value))},

    group(
        "Which launches",
        checked({"-k,--kernel-filters", "LIST", "WARPLENS_KERNEL_FILTERS", "KERNEL_FILTERS", "all",
                 "Comma list of substrings of the mangled or demangled kernel name; spaces count",
                 set_filters})),
    checked({"--kernel-regex", "REGEX", "WARPLENS_KERNEL_REGEX", nullptr, "none",
             "Either name must also match this, as in grep -E", set_regex}),
    checked({"--nvtx-range", "NAME", "WARPLENS_NVTX_RANGE", nullptr, "none",
             "Trace only while an NVTX range of this name is open, in any thread",
             WL_SETTER(settings.launches.nvtx_range = value)}),
    checked({"--profiler-api", nullptr, "WARPLENS_PROFILER_API", nullptr, "off",
             "Trace only between cudaProfilerStart and cudaProfilerStop",
             WL_PARSED(launches.profiler_api, parse_switch(value))}),
    checked({"--launch-skip", "N", "WARPLENS_SKIP", nullptr, "0",
             "Pass over this many of the launches that would be traced",
             WL_NUMBER(launches.skip, 0, INT64_MAX)}),
    checked({"--launch-count", "N", "WARPLENS_COUNT", nullptr, "0",
             "Then trace this many; 0 for all", WL_NUMBER(launches.count, 0, INT64_MAX)}),

    group("Output", {"-o,--output-dir,--trace-output-dir", "DIR", "WARPLENS_OUTPUT_DIR",
                     "CUTRACER_OUTPUT_DIR", "the current directory",
                     "Where all output goes; created if missing",
                     WL_SETTER(settings.output_dir = value), &Settings::output_dir}),
    checked({"--trace-format", "FORMAT", "WARPLENS_TRACE_FORMAT", "CUTRACER_TRACE_FORMAT", "ndjson",
             "ndjson or 2, zstd or 1, text or 0, clp or 3, or wlt",
             WL_PARSED(writer.format, parse_word("format", value, kFormats)), nullptr,
             "TRACE_FORMAT_NDJSON"}),
    {"--zstd-level", "N", "WARPLENS_ZSTD_LEVEL", "CUTRACER_ZSTD_LEVEL", "2, and below 1 for wlt",
     "Compression level of zstd and wlt, 1 to 22", WL_NUMBER(writer.zstd_level, 1, 22)},
    {"--compat", "RELEASE", "WARPLENS_COMPAT", nullptr, "current",
     "0.3.0 writes only the keys that this release of CUTracer accepts",
     WL_PARSED(writer.compat, parse_word("release", value, kReleases))},
    {"--trace-size-limit-mb", "N", "WARPLENS_TRACE_SIZE_LIMIT_MB", "CUTRACER_TRACE_SIZE_LIMIT_MB",
     "0", "A trace stops at this many MiB on disk, and the program goes on; 0 for no limit",
     set_size_limit},
    {"--dump-cubin", nullptr, "WARPLENS_DUMP_CUBIN", "CUTRACER_DUMP_CUBIN", "on with any mode",
     "Write each traced kernel's original cubin", WL_PARSED(dump_cubin, parse_switch(value))},
    {"--kernel-events", "KIND", "WARPLENS_KERNEL_EVENTS", "CUTRACER_KERNEL_EVENTS", "0",
     "List every launch in a file: dedup or 1 writes each call stack once, full writes it with "
     "each launch, and nostack leaves it out",
     WL_PARSED(kernel_events, parse_word("value", value, kEvents))},
    {"--cpu-callstack", "KIND", "WARPLENS_CPU_CALLSTACK", "CUTRACER_CPU_CALLSTACK", "auto",
     "The call stack in traces and events: auto or 1, auto_gil, pytorch, backtrace, or 0 for none",
     WL_PARSED(cpu_callstack, parse_word("value", value, kStacks))},
    {"--mirror-log", "WHERE", "WARPLENS_MIRROR_LOG", nullptr, "auto",
     "Repeat the main log on stdout or stderr, or off; auto puts its lines about traces on stderr",
     WL_PARSED(mirror, parse_word("value", value, kMirrors))},
    {"-v,--verbose", "N", "WARPLENS_VERBOSE", "TOOL_VERBOSE", "0", "Detail of the log, 0 to 2",
     WL_NUMBER(verbose, 0, 2)},

    group("Races", checked({"--memory", "KIND", "WARPLENS_MEMORY", nullptr, "all",
                            "all, or shared to leave global memory out of the mode race",
                            WL_PARSED(selection.shared_memory_only,
                                      parse_word("memory", value, kOnlyShared))})),
    checked({"--memory-limit-mb", "N", "WARPLENS_MEMORY_LIMIT_MB", nullptr, "8192",
             "MiB that one launch may use to remember global accesses",
             WL_NUMBER(memory_limit_mb, 1, UINT32_MAX)},
            UnderCheck::kOwnFlag),
    checked({"--save-traces", "DIR", "WARPLENS_SAVE_TRACES", nullptr, "none",
             "Also write each launch's trace here, as wlt by default",
             WL_SETTER(settings.saved_traces_dir = value), &Settings::saved_traces_dir},
            UnderCheck::kOwnFlag),
    {"", "DIR", kResultsVariable, nullptr, "none",
     "Set by check: launches are checked, and each process keeps its results here",
     set_results_dir},

    group("Sampling", checked({"--fast", nullptr, "WARPLENS_FAST", nullptr, "off",
                               "A sample, as by --launches-per-shape 2 --end-clusters 4", set_fast},
                              UnderCheck::kOwnFlag)),
    checked({"--launches-per-shape", "N", "WARPLENS_PER_SHAPE", nullptr, "0, but 2 with --fast",
             "Only the first N launches of each kernel with the same grid, block, cluster and "
             "dynamic shared bytes, up to 65535; 0 for all",
             WL_NUMBER(launches.per_shape, 0, UINT16_MAX)}),
    checked({"--end-clusters", "N", "WARPLENS_END_CLUSTERS", nullptr, "0, but 4 with --fast",
             "In the mode race, only the first and last N clusters of a grid, or CTAs if it has "
             "no clusters; 0 for all",
             WL_NUMBER(selection.end_clusters, 0, INT32_MAX)}),

    group("Resources",
          inherited({"--cache-dir", "DIR", "WARPLENS_CACHE_DIR", nullptr,
                     "$XDG_CACHE_HOME/warplens or ~/.cache/warplens",
                     "Where work on kernels is kept between runs, or off",
                     WL_SETTER(settings.cache_dir = value == "off" ? std::string_view() : value),
                     &Settings::cache_dir})),
    inherited(
        {"--threads", "N", "WARPLENS_THREADS", nullptr, "0",
         "Threads that drain and write records, up to 256; 0 for one on each processor, up to 32",
         WL_NUMBER(threads, 0, 256)}),
    inherited({"--channel-bytes", "N", "WARPLENS_CHANNEL_BYTES", nullptr, "0",
               "Size of the buffer between GPU and host, up to 16 GiB; 0 for 32 MiB",
               WL_NUMBER(channel_bytes, 0, uint64_t{16} << 30)}),
    inherited(
        {"--channel-records", "N", "WARPLENS_CHANNEL_RECORDS", "CUTRACER_CHANNEL_RECORDS", "0",
         "Enlarges that buffer to hold this many records of 2 KiB; delivery is prompt at any size",
         WL_NUMBER(channel_records, 0, 1 << 23)}),

    group("Delays", {"--delay-ns", "N", "WARPLENS_DELAY_NS", "CUTRACER_DELAY_NS", "0",
                     "The fixed or longest delay", WL_NUMBER(delays.max_ns, 0, UINT32_MAX)}),
    {"--delay-min-ns", "N", "WARPLENS_DELAY_MIN_NS", "CUTRACER_DELAY_MIN_NS", "0",
     "The shortest random delay", WL_NUMBER(delays.policy.min_ns, 0, UINT32_MAX)},
    {"--delay-mode", "MODE", "WARPLENS_DELAY_MODE", "CUTRACER_DELAY_MODE", "random",
     "random or fixed; cluster and cluster_fixed delay one CTA of each cluster",
     WL_PARSED(delays.policy.mode, parse_delay_mode(value))},
    {"--seed,--delay-seed", "N", "WARPLENS_DELAY_SEED", nullptr, "a new one",
     "Decides which instructions are delayed, and for how long",
     WL_NUMBER(delays.policy.seed, 0, UINT64_MAX)},
    {"--delay-enable-prob", "P", "WARPLENS_DELAY_ENABLE_PROB", "CUTRACER_DELAY_ENABLE_PROB", "0.5",
     "The chance that an instruction gets a delay",
     WL_PARSED(delays.enable_probability, parse_probability(value))},
    {"--delay-patterns", "LIST", "WARPLENS_DELAY_PATTERNS", "CUTRACER_DELAY_PATTERNS",
     "memory, MMA and synchronisation", "Substrings of the instructions to delay; * for all",
     set_delay_patterns},
    {"--delay-warp-mask", "MASK", "WARPLENS_DELAY_WARP_MASK", "CUTRACER_DELAY_WARP_MASK", "0",
     "The warps of each CTA to delay, in hex, octal or decimal; 0 for all",
     WL_PARSED(delays.policy.warp_mask, parse_mask(value))},
    {"--delay-warpgroup-id,--delay-warpgroup-ids", "LIST", "WARPLENS_DELAY_WARPGROUP_ID",
     "CUTRACER_DELAY_WARPGROUP_ID", "-1",
     "Comma list of the warpgroups to delay, 0 to 7; -1 for all", set_warpgroups},
    {"--delay-cluster-cta-id", "N", "WARPLENS_CLUSTER_CTA_ID", "CUTRACER_CLUSTER_CTA_ID", "-1",
     "The rank in each cluster to delay; -1 lets the seed choose",
     WL_SETTER(WL_TRY(set_index_or_off(value, INT32_MAX, settings.delays.policy.cluster_rank)))},
    {"--delay-dump-path", "FILE", "WARPLENS_DELAY_DUMP_PATH", "CUTRACER_DELAY_DUMP_PATH", "none",
     "Where to record the delays, before each kernel first runs",
     WL_SETTER(settings.delay_dump_path = value), &Settings::delay_dump_path},
    {"--delay-load-path", "FILE", "WARPLENS_DELAY_LOAD_PATH", "CUTRACER_DELAY_LOAD_PATH", "none",
     "The delays to replay", WL_SETTER(settings.delay_load_path = value),
     &Settings::delay_load_path},
    {"", "FILE", "WARPLENS_DELAY_RECEIPT", nullptr, "none",
     "Gets a line `delayed NAME` for each kernel with delays, and `native NAME` if it ran without",
     WL_SETTER(settings.delay_receipt_path = value), &Settings::delay_receipt_path},

    group("Hangs", checked({"--kernel-timeout-s", "N", "WARPLENS_KERNEL_TIMEOUT_S",
                            "CUTRACER_KERNEL_TIMEOUT_S", "0",
                            "End the program once a traced kernel has run this long; 0 for never",
                            WL_NUMBER(hangs.kernel_timeout_s, 0, UINT32_MAX)})),
    {"--no-data-timeout-s", "N", "WARPLENS_NO_DATA_TIMEOUT_S", "CUTRACER_NO_DATA_TIMEOUT_S", "0",
     "End the program once a traced kernel has run this long without a record; 0 for never",
     WL_NUMBER(hangs.no_data_timeout_s, 0, UINT32_MAX)},
    checked({"--hang-check", nullptr, "WARPLENS_HANG_CHECK", nullptr, "on",
             "Report a kernel that hangs, and end the command",
             WL_PARSED(hangs.under_check, parse_switch(value))},
            UnderCheck::kOwnFlag),
};

}  // namespace

std::span<const SettingSpec> setting_specs() { return kSpecs; }

}  // namespace warplens::trace
