#include "campaign/local_runner.h"

#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <set>

#include "campaign/keeper.h"
#include "host/residual.h"
#include "support/text.h"
#include "trace/settings_values.h"

namespace warplens::campaign {
namespace {

constexpr size_t kMaxSlots = 256;
constexpr unsigned kMaxAttempts = 3;
constexpr int kInterruptPollMs = 100;

struct Attempt {
  size_t trial = 0;
  unsigned number = 1;
};

struct Slot {
  std::string gpu;
  std::unique_ptr<Keeper> keeper;  ///< Null while the slot is free.
  Attempt attempt;
  host::ResidualReport residual;
};

std::optional<std::string> visible_devices(const Trial& trial) {
  const auto changed = trial.environment.find(kVisibleDevicesVariable);
  if (changed != trial.environment.end()) return changed->second;
  const char* inherited = std::getenv(kVisibleDevicesVariable);
  return inherited ? std::optional<std::string>(inherited) : std::nullopt;
}

Result<std::vector<std::string>> all_gpus() {
  if (const char* visible = std::getenv(kVisibleDevicesVariable)) {
    auto gpus = to_lower_ascii(trim_spaces(visible)) == "all" ? Error{} : parse_gpus(visible);
    if (gpus.ok()) return gpus;
    return Error{
        fmt::format("{} is '{}', which is no list of GPUs", kVisibleDevicesVariable, visible),
        "unset it, or name the GPUs"};
  }
  auto gpus = host::usable_gpus(std::nullopt);
  if (gpus.ok()) return gpus;
  return Error{"no GPU was found: " + gpus.error().what, "name the GPUs, as in --gpus 0,1"};
}

class LocalRunner : public Runner {
 public:
  LocalRunner(std::vector<std::string> gpus, Listener listener)
      : slots_(std::max<size_t>(gpus.size(), 1)), listener_(std::move(listener)) {
    for (size_t i = 0; i < gpus.size(); ++i) slots_[i].gpu = std::move(gpus[i]);
  }

  size_t width() const override { return slots_.size(); }

  Status run(std::span<const Trial> trials, const Sink& sink) override {
    struct Vacate {
      std::vector<Slot>& slots;
      ~Vacate() {
        for (const Slot& slot : slots) {
          if (slot.keeper) slot.keeper->request_stop();
        }
        for (Slot& slot : slots) slot.keeper.reset();
      }
    } const vacate{slots_};

    std::deque<Attempt> waiting;
    for (size_t i = 0; i < trials.size(); ++i) waiting.push_back({i});
    for (size_t left = trials.size(); left > 0 && interruption() == 0;) {
      for (Slot& slot : slots_) {
        if (slot.keeper || waiting.empty()) continue;
        slot.attempt = waiting.front();
        waiting.pop_front();
        WL_TRY(dispatch(slot, trials[slot.attempt.trial]));
      }
      Slot* slot = await_any();
      // Whoever signalled this process may have killed the command too.
      if (slot == nullptr || interruption() != 0) continue;
      const std::optional<TrialResult> ended = slot->keeper->finish();
      slot->keeper.reset();
      if (!ended && slot->attempt.number < kMaxAttempts) {
        waiting.push_front({slot->attempt.trial, slot->attempt.number + 1});
        continue;
      }
      TrialResult result = ended.value_or(TrialResult{.problem = "something else killed it"});
      result.attempts = slot->attempt.number;
      result.place = slot->gpu;
      result.residual = host::residual_json(slot->residual);
      --left;
      if (!sink(slot->attempt.trial, result)) break;
    }
    return {};
  }

 private:
  Status dispatch(Slot& slot, Trial trial) {
    if (!slot.gpu.empty()) trial.environment[kVisibleDevicesVariable] = slot.gpu;
    slot.residual = host::check_residual({.visible_devices = visible_devices(trial)});
    for (host::DeviceResidual& device : slot.residual.devices) {
      if (device.status != host::ResidualStatus::kResidual || !is_in_use(device)) continue;
      // In a container, NVML's process ids cannot tell that trial's memory from a stranger's.
      device.status = host::ResidualStatus::kSkipped;
      device.reason = "another trial of this campaign is using this GPU";
    }
    for (const std::string& warning : host::residual_warnings(slot.residual)) {
      if (warned_.insert(warning).second) listener_.warn(warning);
    }
    WL_ASSIGN(slot.keeper, Keeper::start(trial));
    return {};
  }

  bool is_in_use(const host::DeviceResidual& device) const {
    return std::ranges::any_of(slots_, [&](const Slot& slot) {
      return slot.keeper && std::ranges::count(slot.residual.devices, device.uuid,
                                               &host::DeviceResidual::uuid) > 0;
    });
  }

  /// A slot whose trial has ended, or null after a while.
  Slot* await_any() {
    std::vector<pollfd> watched;
    watched.reserve(slots_.size());
    for (const Slot& slot : slots_) {
      watched.push_back({.fd = slot.keeper ? slot.keeper->descriptor() : -1, .events = POLLIN});
    }
    if (::poll(watched.data(), watched.size(), kInterruptPollMs) <= 0) return nullptr;
    const auto ready = std::ranges::find_if(watched, &pollfd::revents);
    return &slots_[static_cast<size_t>(ready - watched.begin())];
  }

  std::vector<Slot> slots_;
  Listener listener_;
  std::set<std::string> warned_;
};

}  // namespace

Result<std::vector<std::string>> parse_gpus(std::string_view list) {
  if (to_lower_ascii(trim_spaces(list)) == "all") return all_gpus();
  const char* hint = "give indices or UUIDs, as in 0,1 or GPU-8f6a, or all";
  std::vector<std::string> gpus;
  for (const std::string_view entry : trace::list_items(list)) {
    if (!parse_unsigned(entry) && !entry.starts_with("GPU-") && !entry.starts_with("MIG-")) {
      return Error{fmt::format("'{}' is not a GPU", entry), hint};
    }
    gpus.emplace_back(entry);
  }
  if (gpus.empty()) return Error{"the list of GPUs is empty", hint};
  if (gpus.size() > kMaxSlots) {
    return Error{fmt::format("the list of GPUs has over {} entries", kMaxSlots), "shorten it"};
  }
  return gpus;
}

std::unique_ptr<Runner> make_local_runner(std::vector<std::string> gpus, Listener listener) {
  return std::make_unique<LocalRunner>(std::move(gpus), std::move(listener));
}

}  // namespace warplens::campaign
