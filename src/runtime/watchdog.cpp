#include "runtime/watchdog.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/hang/endings.h"
#include "analysis/hang/sampled.h"
#include "analysis/sampling.h"
#include "report/snapshot_request.h"
#include "report/text.h"
#include "runtime/threads.h"
#include "runtime/warp_status.h"

namespace warplens::runtime {
namespace {

using analysis::hang::Activity;
using analysis::hang::Certainty;
using analysis::hang::Snapshot;
using analysis::hang::Wait;
using analysis::hang::WarpState;
using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr auto kLongestCatchingUp = seconds(2);
constexpr auto kLongestClosing = seconds(8);

/// On the clock of the records' timestamps.
uint64_t epoch_ns() {
  return nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

template <typename Test>
bool any_warp(const Snapshot& snapshot, Test test) {
  return std::ranges::any_of(snapshot.ctas,
                             [&](const auto& cta) { return std::ranges::any_of(cta.warps, test); });
}

bool polls(const WarpState& warp) {
  return warp.wait &&
         (warp.wait->kind == Wait::Kind::kMbarrier || warp.wait->kind == Wait::Kind::kFlag);
}

}  // namespace

bool Watchdog::is_needed(const trace::Settings& settings) {
  return !settings.results_dir.empty() || settings.hangs.deadlock_detection ||
         settings.hangs.has_timeout();
}

Watchdog::Watchdog(const WatchdogOptions& options, const trace::Settings& settings,
                   const Driver& driver, TraceOutput& output,
                   std::function<Channels()> busy_channels)
    : options_(options),
      settings_(settings),
      output_(output),
      busy_channels_(std::move(busy_channels)),
      flags_(driver) {
  const BlockedSignals inherited;
  thread_ = std::jthread(std::bind_front(&Watchdog::run, this));
}

void Watchdog::wake() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(has_news_, true)) woken_.notify_one();
}

void Watchdog::stop() {
  thread_.request_stop();
  if (thread_.joinable()) thread_.join();
}

void Watchdog::run(const std::stop_token& stop) {
  ::pthread_setname_np(::pthread_self(), "warplens-watch");
  std::unique_lock lock(mutex_);
  while (!has_ended_ && woken_.wait(lock, stop, [this] { return has_news_; })) {
    woken_.wait_for(lock, stop, options_.interval, [] { return false; });
    if (stop.stop_requested()) return;
    has_news_ = false;
    lock.unlock();
    bool is_busy = false;
    if (!contain_exceptions([&] { is_busy = round(); })) return;
    lock.lock();
    has_news_ = has_news_ || is_busy;
  }
}

/// `has_unseen` says that a launch runs whose records are discarded.
std::vector<Watchdog::Subject> Watchdog::gather(const Channels& channels, bool& has_unseen) {
  const Clock::time_point now = Clock::now();
  std::map<uint64_t, Watched> running;
  std::vector<Subject> subjects;
  for (const auto& channel : channels) {
    for (const Drain::Running& submission : channel->running()) {
      const size_t first = subjects.size();
      bool one_began = false, one_was_heard = false;
      for (const auto& trace : submission.traces) {
        has_unseen = has_unseen || !trace;
        if (!trace) continue;
        const uint64_t id = trace->launch().grid_launch_id;
        auto before = watched_.extract(id);
        Watched& watched = running[id] =
            before ? std::move(before.mapped())
                   : Watched{.progress_ns = epoch_ns(), .started = now, .heard = now};
        const uint64_t records = std::exchange(watched.records, trace->records_received());
        watched.got_records = watched.records != records;
        one_was_heard = trace->take_sign_of_life() || one_was_heard;
        one_began = one_began || (watched.got_records && records == 0);
        subjects.push_back({trace, &watched, submission.stream});
      }
      for (const Subject& subject : std::span(subjects).subspan(first)) {
        if (one_began) subject.watched->started = now;
        if (one_was_heard) subject.watched->heard = now;
      }
    }
  }
  watched_.swap(running);
  return subjects;
}

/// Returns whether anything is in flight.
bool Watchdog::round() {
  const Channels channels = busy_channels_();
  const uint64_t caught_up_ns = epoch_ns();
  const bool is_caught_up = std::ranges::all_of(
      channels, [](const auto& channel) { return channel->catch_up(kLongestCatchingUp); });
  bool has_unseen = false;
  std::vector<Subject> subjects = gather(channels, has_unseen);

  if (is_caught_up) {
    // What happened while the rings were being read may not have arrived yet.
    const uint64_t now_ns = std::max(epoch_ns(), caught_up_ns);
    const uint64_t patience_ns = nanoseconds(options_.patience).count() + (now_ns - caught_up_ns);
    for (Subject& subject : subjects) look_at(subject, now_ns, patience_ns);
  }
  if (std::ranges::none_of(subjects, [](const Subject& s) { return s.look.has_value(); })) {
    flags_.forget();
  }
  const auto active =
      std::ranges::count_if(subjects, [](const Subject& s) { return s.watched->is_active; });
  for (Subject& subject : subjects) {
    const bool has_company = has_unseen || active > (subject.watched->is_active ? 1 : 0);
    const bool hung = subject.look && has_hung(subject, has_company);
    const std::optional<std::string> timeout = timeout_of(subject, is_caught_up);
    report_warps(subject, hung || timeout);
    if (!hung && !timeout) continue;
    for (const Subject& stuck : subjects) report_findings(stuck);
    if (timeout && options_.explain) {
      options_.explain(*timeout);
    } else if (timeout && output_.check) {
      print_message(*timeout);
    }
    output_.log.report(timeout.value_or(fmt::format(
        "Deadlock sustained for {} checks; sending SIGTERM.", HangJudge::kProvenLooks)));
    end(std::string(timeout ? analysis::hang::kEndedByTimeout : analysis::hang::kEndedAsHung));
    return false;
  }
  answer(subjects);
  return !channels.empty();
}

void Watchdog::look_at(Subject& subject, uint64_t now_ns, uint64_t patience_ns) const {
  Watched& watched = *subject.watched;
  if (watched.has_ended && !watched.got_records) return;
  const auto is_quiet = [&] { return watched.progress_ns + patience_ns <= now_ns; };
  watched.is_active = true;
  watched.has_ended = false;
  watched.diagnosis = {};
  std::optional<Look> look = is_quiet() ? subject.trace->look(now_ns, patience_ns) : std::nullopt;
  if (!look) return;
  watched.progress_ns = std::max(watched.progress_ns, look->last_progress_ns);
  // A look does not say when the CTAs that are gone made their progress.
  const uint64_t finished = look->snapshot.finished_ctas.value_or(0);
  if (std::exchange(watched.finished_ctas, finished) != finished) watched.progress_ns = now_ns;
  if (!is_quiet()) return;

  Snapshot& snapshot = look->snapshot;
  analysis::hang::allow_for_sampling(settings_.selection, subject.trace->launch(), snapshot);
  const Dim3& grid = subject.trace->launch().grid;
  watched.has_ended = snapshot.finished_ctas == uint64_t{grid[0]} * grid[1] * grid[2];
  const auto is_free = [](const WarpState& w) { return w.status != WarpState::Status::kBlocked; };
  watched.is_active = !watched.has_ended && (snapshot.others_are_running || snapshot.ctas.empty() ||
                                             any_warp(snapshot, is_free));
  if (!watched.has_ended) subject.look = std::move(look);
}

/// Returns whether there is one.
bool Watchdog::mark_external_flags(Snapshot& snapshot) {
  const auto context = reinterpret_cast<CUcontext>(snapshot.launch.ctx);
  bool found = false;
  for (analysis::hang::CtaState& cta : snapshot.ctas) {
    for (WarpState& warp : cta.warps) {
      std::optional<Wait>& wait = warp.wait;
      if (!wait || wait->kind != Wait::Kind::kFlag || wait->flag_is_shared) continue;
      wait->flag_is_external =
          shares_device_memory_ || !wait->object || flags_.is_external(context, *wait->object);
      found = found || wait->flag_is_external;
    }
  }
  return found;
}

bool Watchdog::has_hung(Subject& subject, bool others_are_running) {
  Watched& watched = *subject.watched;
  Snapshot& snapshot = subject.look.value().snapshot;
  const trace::LaunchInfo& launch = subject.trace->launch();
  // First as if these clusters were alone, to learn of a stall that others may end.
  const bool has_silent_clusters = std::exchange(snapshot.others_are_running, false);
  analysis::hang::Diagnosis diagnosis = options_.diagnose(snapshot);
  bool has_external_flag = false;
  if (diagnosis.certainty != Certainty::kRunning) {
    snapshot.others_are_running =
        has_silent_clusters || others_are_running || output_.log.may_run_beside(subject.stream);
    has_external_flag = mark_external_flags(snapshot);
  }
  const bool may_be_freed = has_external_flag || snapshot.others_are_running;
  if (may_be_freed && diagnosis.certainty == Certainty::kProven) {
    diagnosis = options_.diagnose(snapshot);
  }
  const HangJudge::Verdict verdict =
      watched.judge.see({diagnosis.certainty, watched.progress_ns,
                         !watched.got_records && any_warp(snapshot, polls), may_be_freed});
  watched.is_confirmed =
      diagnosis.certainty == Certainty::kProven || verdict == HangJudge::Verdict::kHung;
  if (diagnosis.certainty == Certainty::kRunning) return false;

  const char* why = has_external_flag ? "the host or another GPU may yet write that memory"
                    : has_silent_clusters
                        ? "a cluster that is not checked may yet write that memory"
                    : may_be_freed ? "another kernel may yet write that memory"
                                   : "it counts as hung if that goes on";
  const std::string stall = fmt::format("every warp waits for memory to change; {}", why);
  if (diagnosis.certainty == Certainty::kStalled && may_be_freed) {
    watched.diagnosis.unchecked = {{launch.unmangled_name, stall}};
  } else {
    watched.diagnosis.findings = std::move(diagnosis.findings);
    for (auto& finding : watched.diagnosis.findings) finding.launch_id = launch.grid_launch_id;
  }
  if (verdict == HangJudge::Verdict::kUndecided && diagnosis.certainty == Certainty::kStalled) {
    warn_once("stalled " + launch.unmangled_name,
              fmt::format("{} is stalled: {}", launch.unmangled_name, stall));
  }
  if (verdict != HangJudge::Verdict::kHung) return false;
  if (!output_.check || settings_.hangs.under_check) return true;
  warn_once("hung " + launch.unmangled_name, "--no-hang-check leaves this kernel running:\n" +
                                                 report::hangs_text(watched.diagnosis.findings));
  return false;
}

std::optional<std::string> Watchdog::timeout_of(const Subject& subject, bool is_caught_up) const {
  const auto has_passed = [](uint32_t limit_s, Clock::time_point since) {
    return limit_s != 0 && Clock::now() - since >= seconds(limit_s);
  };
  const trace::HangSettings& limits = settings_.hangs;
  const trace::LaunchInfo& launch = subject.trace->launch();
  if (subject.watched->has_ended) return std::nullopt;
  if (has_passed(limits.kernel_timeout_s, subject.watched->started)) {
    return fmt::format("Kernel timeout: launch_id={} ({}) has run for {} seconds; sending SIGTERM.",
                       launch.grid_launch_id, launch.unmangled_name, limits.kernel_timeout_s);
  }
  if (analysis::leaves_clusters_out(settings_.selection, launch)) return std::nullopt;
  if (is_caught_up && has_passed(limits.no_data_timeout_s, subject.watched->heard)) {
    return fmt::format(
        "No-data hang detected: launch_id={} ({}) sent no record, or only failed waits, for {} "
        "seconds; sending SIGTERM.",
        launch.grid_launch_id, launch.unmangled_name, limits.no_data_timeout_s);
  }
  return std::nullopt;
}

/// Ever more seldom, since a healthy loop looks the same and may last for hours.
void Watchdog::report_warps(const Subject& subject, bool is_last) const {
  LaunchWatch* watch = subject.trace->watch();
  Watched& watched = *subject.watched;
  const uint64_t now_ns = epoch_ns();
  const uint64_t quiet_s = (now_ns - std::min(now_ns, watched.progress_ns)) / 1'000'000'000;
  const bool is_due =
      quiet_s >= watched.next_report_s && (subject.look || !settings_.follows_waits());
  if (!watch || !(is_last || is_due)) return;
  watched.next_report_s = 2 * quiet_s;
  const WarpStatus status{*watch->written_kernel(), subject.trace->launch(), watch->census(),
                          now_ns};
  const bool is_suspect =
      !status.census.live.empty() && status.census.count(Activity::kProgressing) == 0;
  if (!is_suspect && !is_last) return;
  if (is_suspect || !watched.diagnosis.findings.empty()) {
    output_.log.report(status.possible_hang_line(quiet_s));
  }
  output_.log.echo(status.log_lines());
  subject.trace->add_warp_status(status.snapshot_line());
}

void Watchdog::answer(const std::vector<Subject>& subjects) const {
  if (subjects.empty() || !(output_.check || settings_.follows_waits())) return;
  report::answer_snapshot_request([&] {
    analysis::Findings all;
    for (const Subject& subject : subjects) {
      const analysis::Findings& own = subject.watched->diagnosis;
      if (subject.watched->is_confirmed && !own.findings.empty()) {
        std::ranges::copy(own.findings, std::back_inserter(all.findings));
      } else if (subject.look && own.unchecked.empty()) {
        all.unchecked.push_back({subject.trace->launch().unmangled_name,
                                 "no warp was seen to progress, but no hang is proven yet"});
      }
      std::ranges::copy(own.unchecked, std::back_inserter(all.unchecked));
    }
    return all;
  });
}

void Watchdog::report_findings(const Subject& subject) const {
  const std::vector<analysis::Finding>& findings = subject.watched->diagnosis.findings;
  if (findings.empty()) return;
  const std::string text = "a kernel hung\n" + report::hangs_text(findings);
  if (options_.explain) options_.explain(text);
  if (!output_.check)
    return options_.explain ? output_.log.note(text) : output_.log.warn_once(text);
  for (const analysis::Finding& finding : findings) {
    output_.check->journal->add(finding, finding.count);
  }
}

void Watchdog::warn_once(const std::string& topic, const std::string& text) {
  if (!options_.explain) return output_.log.warn_once(topic, text);
  if (explained_.insert(topic).second) options_.explain(text);
}

/// A trace that goes into a pipe with no reader must not keep the program alive.
void Watchdog::end(const std::string& reason) {
  has_ended_ = true;
  std::promise<void> closed;
  const std::future<void> done = closed.get_future();
  const std::jthread closer = start_thread("warplens-close", [&] {
    for (const auto& channel : busy_channels_()) channel->close(reason);
    output_.log.flush();
    closed.set_value();
  });
  done.wait_for(kLongestClosing);
  options_.end(settings_);
}

}  // namespace warplens::runtime
