#include "debugger/examination.h"

#include <fmt/core.h>

#include <algorithm>

#include "debugger/sampler.h"
#include "debugger/stops.h"

namespace warplens::debugger {
namespace {

constexpr Milliseconds kFirstInterval{500};
constexpr Milliseconds kLaterInterval{1500};
constexpr uint64_t kQuickStops = 5;
constexpr uint64_t kStopsKept = 32;
/// Enough for a kernel that got stuck just after the attach.
constexpr Milliseconds kLongestUndecided = kStallTime + Milliseconds(3000);
/// Most stops are late from then on, so a few have to span the time that proves a stall.
constexpr Milliseconds kIntervalAfterDoubt{3000};
constexpr uint64_t kMostDoubtfulStops = 3;

Error lost_sight() {
  return {fmt::format("cuda-gdb was late to stop the GPU {} times in a row, and may not see what "
                      "runs there",
                      kMostDoubtfulStops),
          "use fewer debuggers on one GPU, or run the program under `warplens check`"};
}

/// Only the stop before can vouch for a late one, and only if the same kernels still run.
bool lacks_nothing(std::span<const Sample> taken, const Examination& so_far) {
  const auto before = std::ranges::find_if(so_far.samples, [&](const Sample& sample) {
    return sample.stop + 1 == so_far.verdict.samples;
  });
  const auto is_all_there = [](const Sample& now, const Sample& then) {
    return now.device == then.device && now.launch.grid_launch_id == then.launch.grid_launch_id &&
           (now.ctas_hash == then.ctas_hash || now.warps > then.warps);
  };
  return !taken.empty() &&
         std::ranges::equal(taken, std::span(before, so_far.samples.end()), is_all_there);
}

/// Returns whether that ends the examination.
bool add_stop(std::vector<Sample> taken, Patience patience, Examination& examination) {
  const uint64_t stop = examination.verdict.samples;
  for (Sample& sample : taken) {
    sample.stop = stop;
    sample.ran = examination.ran;
    examination.samples.push_back(std::move(sample));
  }
  std::erase_if(examination.samples,
                [&](const Sample& sample) { return sample.stop + kStopsKept <= stop; });
  const Verdict::Kind previous = examination.verdict.kind;
  examination.verdict = judge(examination.samples, stop);
  if (examination.verdict.is_hang()) return true;
  const bool is_settled = examination.verdict.kind == Verdict::Kind::kOutOfScope
                              ? examination.ran >= kLongestUndecided
                              : examination.verdict.kind == previous &&
                                    !may_be_left_out(examination.samples, stop, kQuickStops);
  return patience == Patience::kFirstVerdict && stop >= kQuickStops && is_settled;
}

Milliseconds next_interval(const Examination& examination) {
  if (examination.may_be_frozen) return kFirstInterval;
  if (examination.has_doubted) return kIntervalAfterDoubt;
  return examination.verdict.samples <= kQuickStops ? kFirstInterval : kLaterInterval;
}

Status watch(Console& console, Patience patience, FrozenProcesses& frozen,
             Examination& examination) {
  const auto set_frozen = [&](bool may_be_frozen) {
    examination.may_be_frozen = may_be_frozen;
    may_be_frozen ? frozen.add(examination.pid) : frozen.remove(examination.pid);
  };
  Sampler sampler(console);
  Stop stop = attach(console, examination.pid);
  for (uint64_t doubtful_stops = 0; stop.status.ok() && !stop.has_process_ended;) {
    // A whole sample may show that a late stop froze nothing, which saves attaching again.
    console.defer_interrupts(stop.is_late);
    Result<std::vector<Sample>> taken = sampler.take();
    console.defer_interrupts(false);
    set_frozen(stop.is_late && !(taken.ok() && lacks_nothing(*taken, examination)));
    if (!taken.ok()) return taken.error();
    if (examination.may_be_frozen) {
      // An attach to a large process is slow anyway.
      examination.has_doubted |= examination.verdict.samples + doubtful_stops > 0;
      if (++doubtful_stops == kMostDoubtfulStops) return lost_sight();
    } else {
      doubtful_stops = 0;
      if (add_stop(*std::move(taken), patience, examination)) return {};
    }
    const Milliseconds interval = next_interval(examination);
    const bool all_run = frozen.empty();
    stop = run_and_stop(console, interval);
    if (all_run) examination.ran += interval;
  }
  if (!stop.status.ok()) {
    if (stop.is_late) set_frozen(true);
    return stop.status;
  }
  set_frozen(false);
  examination.verdict = {.kind = Verdict::Kind::kNoHang,
                         .samples = examination.verdict.samples,
                         .notes = {"the process ended during the examination"}};
  return {};
}

Status read_core(Console& console, const std::filesystem::path& core, Examination& examination) {
  if (says(core.native(), "\n")) return Error{"cuda-gdb cannot open a name with a line break"};
  WL_ASSIGN(const std::string answer, console.run("target cudacore " + core.native()));
  auto samples = Sampler(console).take();
  if (!samples.ok() && says(answer, "CUDA kernel")) return samples.error();
  if (!samples.ok() || samples->empty()) {
    return Error{
        fmt::format("cuda-gdb found no kernel in {}: {}", core.native(), last_line(answer)),
        "give a GPU core dump, as CUDA_ENABLE_USER_TRIGGERED_COREDUMP=1 makes"};
  }
  examination.samples = *std::move(samples);
  examination.verdict = judge_one_look(examination.samples);
  return {};
}

}  // namespace

Examination examine_process(Console& console, Examination examination, Patience patience,
                            FrozenProcesses& frozen) {
  examination.failure.reset();
  if (const Status watched = watch(console, patience, frozen, examination); !watched.ok())
    examination.failure = watched.error();
  return examination;
}

Result<bool> thaw(Console& console, const Examination& examination) {
  Stop stop = attach(console, examination.pid);
  Sampler sampler(console);
  for (uint64_t late_stops = 1; stop.status.ok() && stop.is_late; ++late_stops) {
    WL_ASSIGN(const std::vector<Sample> taken, sampler.take());
    if (lacks_nothing(taken, examination)) break;
    if (late_stops == kMostDoubtfulStops) return false;
    stop = run_and_stop(console, kFirstInterval);
  }
  WL_TRY(stop.status);
  return true;
}

Examination examine_core(Console& console, const std::filesystem::path& core) {
  Examination examination;
  if (const Status read = read_core(console, core, examination); !read.ok())
    examination.failure = read.error();
  return examination;
}

}  // namespace warplens::debugger
