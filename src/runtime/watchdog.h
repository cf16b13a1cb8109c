// The thread that notices a hung kernel, explains it and ends the program. It sleeps unless a
// traced launch is in flight, and it never calls the driver. Only a diagnosis, or a timeout that
// the user set, ends the program.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "runtime/channel.h"
#include "runtime/ending.h"
#include "runtime/flag_memory.h"
#include "runtime/hang_judge.h"

namespace warplens::runtime {

struct WatchdogOptions {
  std::chrono::milliseconds interval{500};
  /// How long a warp must have done nothing but wait, to count as blocked.
  std::chrono::milliseconds patience{1500};
  std::function<analysis::hang::Diagnosis(const analysis::hang::Snapshot&)> diagnose =
      analysis::hang::diagnose;
  std::function<void(const trace::Settings&)> end = end_process;
  /// If set, it is told what a hang or a stall is, for when nobody else would show that.
  std::function<void(const std::string&)> explain;
};

class Watchdog {
 public:
  using Channels = std::vector<std::shared_ptr<Channel>>;

  static bool is_needed(const trace::Settings& settings);

  Watchdog(const WatchdogOptions& options, const trace::Settings& settings, const Driver& driver,
           TraceOutput& output, std::function<Channels()> busy_channels);

  /// A launch is in flight.
  void wake();
  void stop();

  /// Another process or GPU may write this one's device memory from now on.
  void note_shared_memory() { shares_device_memory_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  /// What is remembered of a running launch from round to round.
  struct Watched {
    uint64_t progress_ns = 0;
    uint64_t finished_ctas = 0;
    uint64_t records = 0;
    bool got_records = false;
    /// Of its whole submission, since a graph's nodes do not tell when they end.
    Clock::time_point started;
    Clock::time_point heard;
    HangJudge judge;
    analysis::Findings diagnosis;
    bool is_active = true;  ///< It may yet set a flag.
    bool has_ended = false;
    bool is_confirmed = false;  ///< The diagnosis is proven, or has lasted long enough.
    uint64_t next_report_s = 1;
  };

  struct Subject {
    std::shared_ptr<LaunchTrace> trace;
    Watched* watched = nullptr;
    CUstream stream = nullptr;
    std::optional<Look> look;
  };

  void run(const std::stop_token& stop);
  bool round();
  std::vector<Subject> gather(const Channels& channels, bool& has_unseen);
  void look_at(Subject& subject, uint64_t now_ns, uint64_t patience_ns) const;
  bool mark_external_flags(analysis::hang::Snapshot& snapshot);
  bool has_hung(Subject& subject, bool others_are_running);
  std::optional<std::string> timeout_of(const Subject& subject, bool is_caught_up) const;
  void report_warps(const Subject& subject, bool is_last) const;
  void answer(const std::vector<Subject>& subjects) const;
  void report_findings(const Subject& subject) const;
  void warn_once(const std::string& topic, const std::string& text);
  void end(const std::string& reason);

  const WatchdogOptions& options_;
  const trace::Settings& settings_;
  TraceOutput& output_;
  const std::function<Channels()> busy_channels_;
  FlagMemory flags_;
  std::map<uint64_t, Watched> watched_;  ///< By launch id.
  std::atomic<bool> shares_device_memory_ = false;
  bool has_ended_ = false;
  std::set<std::string> explained_;

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = false;
  std::jthread thread_;
};

}  // namespace warplens::runtime
