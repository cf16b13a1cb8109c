#include "trace/settings_delays.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/random.h"
#include "support/text.h"

namespace warplens::trace {
namespace {

bool is_given(const Settings& settings, const char* variable) {
  return settings.given.contains(variable);
}

/// All processes of one `warplens trace` get the same, so that they can share a dump.
uint64_t fresh_seed() {
  if (const auto start = parse_unsigned(environment_value(kRunStartVariable))) return *start;
  return random_seed();
}

Status load_replay(Settings& settings) {
  if (!settings.delay_dump_path.empty()) {
    return Error{"delays cannot be recorded and replayed in one run",
                 "drop --delay-dump-path or --delay-load-path"};
  }
  WL_ASSIGN(DelayConfig config, read_delay_config(settings.delay_load_path));
  DelaySettings& delays = settings.delays;
  if (std::ranges::none_of(config.kernels,
                           [](const auto& item) { return item.second.any_is_on(); })) {
    settings.warnings.push_back(settings.delay_load_path.native() + " turns no delay on");
  }
  if (config.policy) {
    const auto settle = [&](auto field, std::initializer_list<const char*> variables) {
      auto& value = delays.policy.*field;
      const auto& recorded = *config.policy.*field;
      const auto* given = std::ranges::find_if(
          variables, [&](const char* variable) { return is_given(settings, variable); });
      if (given == variables.end()) value = recorded;
      if (value == recorded) return;
      settings.warnings.push_back(
          fmt::format("{} overrides what was recorded, so this is no exact replay", *given));
    };
    settle(&DelayPolicy::mode, {"WARPLENS_DELAY_MODE"});
    settle(&DelayPolicy::seed, {"WARPLENS_DELAY_SEED"});
    settle(&DelayPolicy::min_ns, {"WARPLENS_DELAY_MIN_NS"});
    settle(&DelayPolicy::warp_mask, {"WARPLENS_DELAY_WARPGROUP_ID", "WARPLENS_DELAY_WARP_MASK"});
    settle(&DelayPolicy::cluster_rank, {"WARPLENS_CLUSTER_CTA_ID"});
    settle(&DelayPolicy::after,
           {"WARPLENS_INSTRUMENT_IPOINT", "WARPLENS_INSTRUMENT_IPOINT_UNIFORM"});
  } else if (delays.policy.cluster_rank) {
    settings.warnings.emplace_back("the cluster rank that was given overrides the recorded ones");
  }
  delays.max_ns = config.delay_ns;
  delays.replay = std::make_shared<const DelayConfig>(std::move(config));
  return {};
}

Status check_lengths(Settings& settings) {
  const DelaySettings& delays = settings.delays;
  const char* remedy = "set --delay-ns (CUTRACER_DELAY_NS)";
  if (delays.policy.min_ns > delays.max_ns) {
    return Error{fmt::format("the shortest delay, {} ns, is above the longest, {} ns",
                             delays.policy.min_ns, delays.max_ns),
                 "raise --delay-ns (CUTRACER_DELAY_NS)"};
  }
  if (!delays.enabled || delays.max_ns > 0) return {};
  const auto analyses = settings.given.find("WARPLENS_ANALYSIS");
  if (analyses != settings.given.end() &&
      to_lower_ascii(analyses->second).find(kDelayModeName) != std::string::npos) {
    return Error{"the analysis random_delay needs a delay above 0", remedy};
  }
  settings.warnings.push_back(fmt::format("every delay is 0 ns; {}", remedy));
  return {};
}

void warn_of_idle_settings(Settings& settings) {
  const auto warn_if = [&](bool holds, const char* warning) {
    if (holds) settings.warnings.emplace_back(warning);
  };
  const DelaySettings& delays = settings.delays;
  const DelayPolicy& policy = delays.policy;
  if (!delays.enabled) {
    return warn_if(delays.max_ns != 0 || policy != DelayPolicy() || !delays.patterns.empty() ||
                       delays.enable_probability != DelaySettings().enable_probability,
                   "the delay settings have no effect without -i random_delay");
  }
  warn_if(policy.cluster_rank && !policy.by_cluster(),
          "a cluster rank has no effect without --delay-mode cluster or cluster_fixed");
  warn_if(policy.warp_mask != 0 && policy.mode == DelayMode::kRandom &&
              (is_given(settings, "WARPLENS_DELAY_MODE") ||
               is_given(settings, "WARPLENS_DELAY_MIN_NS")),
          "chosen warps always stall for the longest delay, so that they stay together");
}

}  // namespace

Status settle_delays(Settings& settings) {
  DelaySettings& delays = settings.delays;
  if (!settings.results_dir.empty()) {
    delays = {};
    return {};
  }
  if (delays.warpgroup_mask != 0) {
    if (delays.policy.warp_mask != 0)
      settings.warnings.emplace_back("the warpgroups override the warp mask");
    delays.policy.warp_mask = delays.warpgroup_mask;
  }
  // A replay that ran without its delays would seem to pass, so either path implies the mode.
  delays.enabled |= !settings.delay_load_path.empty() || !settings.delay_dump_path.empty();
  if (!settings.delay_load_path.empty()) {
    WL_TRY(load_replay(settings));
  } else {
    WL_TRY(check_lengths(settings));
    if (delays.enabled && !is_given(settings, "WARPLENS_DELAY_SEED"))
      delays.policy.seed = fresh_seed();
  }
  if (delays.policy.by_cluster() && delays.policy.warp_mask != 0) {
    return Error{"delays cannot be aimed at both warps and a cluster's CTAs",
                 "use --delay-mode random or fixed"};
  }
  warn_of_idle_settings(settings);
  return {};
}

}  // namespace warplens::trace
