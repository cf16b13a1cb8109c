// One launch's trace, from its first record to its outcome. The file is created as late as
// possible, so a queued launch holds no descriptor and a failed one leaves nothing.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "rewrite/site_table.h"
#include "runtime/histogram_file.h"
#include "runtime/launch_check.h"
#include "runtime/launch_watch.h"
#include "runtime/log.h"
#include "runtime/spool.h"
#include "trace/writer.h"

namespace warplens::runtime {

/// What all of a process's traces share.
struct TraceOutput {
  Log& log;
  trace::WriterOptions options;
  Spool spool;
  bool histograms = false;
  const CheckOutput* check = nullptr;      ///< Set under `warplens check`.
  std::optional<WatchOptions> watch = {};  ///< Set under `-a deadlock_detection`.
  /// How many more traces may stay open. The program needs most of the descriptors.
  std::atomic<int> open_allowance = default_open_allowance();

  static int default_open_allowance();
};

class LaunchTrace {
 public:
  /// None when the batch needs no write().
  using Turn = std::optional<trace::TraceWriter::Ticket>;

  /// With an empty `path`, the records only go to the checker.
  LaunchTrace(TraceOutput& output, std::filesystem::path path,
              std::shared_ptr<const rewrite::SiteTable> sites, trace::LaunchInfo launch);

  const rewrite::SiteTable& sites() const { return *sites_; }
  const rewrite::LaunchShape& shape() const { return shape_; }
  const trace::LaunchInfo& launch() const { return launch_; }

  // For the watchdog's thread:
  uint64_t records_received() const { return received_; }
  /// Whether a record other than the value of a failed wait has come since the last call.
  bool take_sign_of_life() { return has_sign_of_life_.exchange(false); }
  /// None unless the launch's waits are being followed.
  std::optional<Look> look(uint64_t now_ns, uint64_t patience_ns);
  LaunchWatch* watch() { return watch_.get(); }
  void add_warp_status(std::string_view line);

  /// Checks the batch, takes out what is not for the file, and fixes the place of the rest. Write a
  /// turn before taking another, of any trace.
  Turn reserve(trace::RecordBatch& batch);
  void write(const Turn& turn, const trace::RecordBatch& batch);

  /// Says that a record is missing, so that the trace will not claim to be complete.
  void note_loss(const std::string& reason);

  /// Waits for the turns that were taken, and closes the file.
  void finish(trace::Outcome outcome);

 private:
  enum class Route : uint8_t { kUndecided, kFile, kSpool };

  std::string base_name() const;
  void create_file();
  void spool(const trace::RecordBatch& batch);
  void write_spooled();
  void end_turn();
  void count(const trace::RecordBatch& batch);
  void report_size_limit();
  void report(const trace::Outcome& outcome);

  TraceOutput& output_;
  const std::filesystem::path path_;
  const std::shared_ptr<const rewrite::SiteTable> sites_;
  const trace::LaunchInfo launch_;
  const rewrite::LaunchShape shape_;
  std::optional<LaunchCheck> check_;
  const std::unique_ptr<LaunchWatch> watch_;
  const std::shared_ptr<const trace::KernelInfo> written_kernel_;
  std::atomic<uint64_t> received_ = 0;
  std::atomic<bool> has_sign_of_life_ = false;
  bool has_warp_status_ = false;

  std::mutex mutex_;
  std::condition_variable turns_written_;
  Route route_ = Route::kUndecided;
  std::unique_ptr<trace::TraceWriter> writer_;  ///< Stays null if the file cannot be created.
  std::vector<Spool::Extent> spooled_;
  bool spool_failed_ = false;
  uint32_t open_turns_ = 0;
  uint64_t records_ = 0;
  std::string loss_;
  std::unique_ptr<HistogramFile> histogram_;  ///< Made at the first record.
  std::atomic_flag limit_reported_;
};

}  // namespace warplens::runtime
