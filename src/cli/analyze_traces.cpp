#include "cli/analyze_traces.h"

#include <atomic>
#include <mutex>
#include <thread>

#include "cli/deadlock_summary.h"
#include "cli/hang_report.h"
#include "debugger/records.h"
#include "report/sampling.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
namespace race = analysis::race;
using Json = nlohmann::ordered_json;
using State = trace::Outcome::State;

/// Each may use memory up to the limit.
constexpr size_t kMostThreads = 16;

/// A failure of the checker keeps what it had found, and does not stop the search for hangs.
class RaceSearch {
 public:
  RaceSearch(const trace::TraceReader& reader, race::CheckOptions options) : reader_(reader) {
    options.on_finding = [this](const analysis::Finding& one) { found_.findings.push_back(one); };
    attempt([&] { checker_.emplace(reader.header().kernel, reader.header().launch, options); });
  }

  void add(const trace::RecordBatch& batch) {
    if (checker_) attempt([&] { checker_->add(reader_.sites(), batch); });
  }

  analysis::Findings finish() {
    if (checker_) attempt([&] { found_ = checker_->finish(reader_.outcome()); });
    if (reader_.outcome().state != State::kComplete && found_.unchecked.empty()) {
      note_unchecked(reader_.outcome().reason);
    }
    if (reader_.skipped_data()) note_unchecked("its trace holds data of a later warplens");
    return std::move(found_);
  }

 private:
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const std::exception& error) {
      checker_.reset();
      note_unchecked(std::string("the checker failed: ") + error.what());
    }
  }

  void note_unchecked(std::string reason) {
    found_.unchecked.push_back({reader_.header().launch.unmangled_name, std::move(reason)});
  }

  const trace::TraceReader& reader_;
  analysis::Findings found_;
  std::optional<race::Checker> checker_;
};

/// What a report says of one trace besides its findings. These stay in the order of the traces.
struct Account {
  std::string observations;
  std::string debugger_evidence;
  std::string json;
};

class Analysis {
 public:
  Analysis(std::string_view sought, const race::CheckOptions& options, report::Collector& collector)
      : seeks_races_(sought != report::kHangs),
        seeks_hangs_(sought != report::kRaces),
        options_(options),
        collector_(collector) {}

  /// Any thread may call it.
  void analyze(const fs::path& path, Account& account) {
    Status analyzed;
    try {
      analyzed = seeks_hangs_ && debugger::is_debugger_trace(path) ? read_samples(path, account)
                                                                   : read_trace(path, account);
    } catch (const std::exception& error) {
      analyzed = Error{path.native() + ": " + error.what()};
    }
    if (analyzed.ok()) return;
    const std::lock_guard lock(mutex_);
    has_read_all_ = false;
    fail(analyzed.error());
    collector_.add(report::Unchecked{"", analyzed.error().what});
  }

  bool has_read_all() const { return has_read_all_; }

 private:
  Status read_samples(const fs::path& path, Account& account) {
    WL_ASSIGN(const auto examinations, debugger::read_records(path));
    const std::lock_guard lock(mutex_);
    account.observations = collect_examinations(examinations, collector_);
    account.debugger_evidence = debugger_evidence(examinations);
    if (seeks_races_) {
      collector_.add(report::Unchecked{"", "a debugger's samples cannot show races"});
    }
    return {};
  }

  Status read_trace(const fs::path& path, Account& account) {
    WL_ASSIGN(const auto reader, trace::TraceReader::open(path));
    std::optional<RaceSearch> races;
    if (seeks_races_) races.emplace(*reader, options_);
    const auto take = [&](const trace::RecordBatch& batch) {
      if (races) races->add(batch);
    };
    std::optional<TraceEnd> end;
    if (seeks_hangs_) {
      WL_ASSIGN(end, read_to_end(*reader, take));
    } else {
      WL_TRY(for_each_batch(*reader, take));
    }
    analysis::Findings found = races ? races->finish() : analysis::Findings();

    const std::lock_guard lock(mutex_);
    for (const std::string& warning : reader->warnings()) warn(warning);
    collector_.add(std::move(found));
    const std::string& kernel = reader->header().launch.unmangled_name;
    if (reader->outcome().state == State::kNative) {
      if (races) return {};
      collector_.add(
          report::Unchecked{kernel, "it ran without probes: " + reader->outcome().reason});
      return {};
    }
    collector_.add_checked(kernel, 1);
    if (races &&
        (options_.shared_memory_only || reader->header().kernel->selection.shared_memory_only)) {
      collector_.add(report::Skipped{std::string(report::kGlobalMemorySkipped)});
    }
    const trace::TraceHeader& header = reader->header();
    if (const auto skipped = report::skipped_clusters(header.kernel->selection, header.launch)) {
      collector_.add(*skipped);
    }
    if (end) collect_end(path, *reader, *end, account);
    return {};
  }

  void collect_end(const fs::path& path, const trace::TraceReader& reader, const TraceEnd& end,
                   Account& account) {
    const trace::LaunchInfo& launch = reader.header().launch;
    const Json warps = warps_json(path, launch.unmangled_name, end);
    account.json = warps.dump(-1, ' ', false, Json::error_handler_t::replace);
    if (end.is_whole) return;
    account.observations = warps_text(warps);
    for (analysis::Finding finding : end.diagnosis.findings) {
      finding.launch_id = launch.grid_launch_id;
      collector_.add(std::move(finding));
    }
    if (!end.diagnosis.findings.empty()) return;
    collector_.add(report::Unchecked{
        launch.unmangled_name, "the trace stops before the kernel's end, but proves no hang (" +
                                   reader.outcome().reason + ")"});
  }

  const bool seeks_races_;
  const bool seeks_hangs_;
  const race::CheckOptions& options_;
  report::Collector& collector_;
  std::mutex mutex_;
  bool has_read_all_ = true;
};

Reporter::Extras extras_of(const std::vector<Account>& accounts, std::string_view sought) {
  Reporter::Extras extras{.sought = std::string(sought)};
  std::string items;
  for (const Account& account : accounts) {
    extras.observations += account.observations;
    extras.debugger_evidence += account.debugger_evidence;
    if (!items.empty() && !account.json.empty()) items += ',';
    items += account.json;
  }
  if (sought != report::kRaces) extras.traces_json.append("[").append(items).append("]");
  return extras;
}

}  // namespace

bool analyze_traces(std::span<const fs::path> traces, std::string_view sought,
                    const race::CheckOptions& options, Reporter& reporter) {
  Analysis analysis(sought, options, reporter.collector());
  std::vector<Account> accounts(traces.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < traces.size(); i = next++) analysis.analyze(traces[i], accounts[i]);
  };
  const size_t threads =
      std::min<size_t>({traces.size(), std::thread::hardware_concurrency(), kMostThreads});
  std::vector<std::jthread> others;
  for (size_t i = 1; i < threads; ++i) others.emplace_back(work);
  work();
  others.clear();
  reporter.describe(extras_of(accounts, sought));
  return analysis.has_read_all();
}

}  // namespace warplens::cli
