#include "runtime/launch_trace.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>

#include "support/files.h"

namespace warplens::runtime {

using State = trace::Outcome::State;

int TraceOutput::default_open_allowance() {
  constexpr rlim_t kMostOpenTraces = 64;
  constexpr rlim_t kShareOfLimit = 8;
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  return static_cast<int>(std::min(kMostOpenTraces, descriptors.rlim_cur / kShareOfLimit));
}

LaunchTrace::LaunchTrace(TraceOutput& output, std::filesystem::path path,
                         std::shared_ptr<const rewrite::SiteTable> sites, trace::LaunchInfo launch)
    : output_(output),
      path_(std::move(path)),
      sites_(std::move(sites)),
      launch_(std::move(launch)),
      shape_{launch_.grid, launch_.block, launch_.cluster},
      watch_(output.watch ? std::make_unique<LaunchWatch>(*output.watch, sites_->kernel, launch_)
                          : nullptr),
      written_kernel_(watch_ ? watch_->written_kernel() : sites_->kernel) {
  if (output_.check) check_.emplace(*output_.check, sites_->kernel, launch_);
}

std::optional<Look> LaunchTrace::look(uint64_t now_ns, uint64_t patience_ns) {
  if (received_ == 0) return std::nullopt;
  if (check_) return check_->look(now_ns, patience_ns);
  return watch_ ? watch_->look(now_ns, patience_ns) : std::nullopt;
}

std::string LaunchTrace::base_name() const {
  const std::string& name = path_.native();
  return name.substr(0, name.size() - trace::format_suffix(output_.options.format).size());
}

void LaunchTrace::add_warp_status(std::string_view line) {
  if (output_.options.format == trace::Format::kText) return;
  const std::string path = base_name() + "_warp_status_summary.ndjson";
  const int start = std::exchange(has_warp_status_, true) ? O_APPEND : O_TRUNC;
  const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | start, 0666));
  if (!file.valid() || !write_all(file.get(), bytes_of(line))) {
    output_.log.warn_once(file_error("write", path).message());
  }
}

void LaunchTrace::create_file() {
  auto created = trace::TraceWriter::create(path_, written_kernel_, launch_, output_.options);
  if (created.ok()) {
    writer_ = *std::move(created);
  } else {
    output_.log.warn_once("unwritable " + launch_.unmangled_name, created.error().message());
  }
}

LaunchTrace::Turn LaunchTrace::reserve(trace::RecordBatch& batch) {
  if (batch.heads().empty()) return std::nullopt;
  received_ += batch.heads().size();
  if (!rewrite::has_only_failed_waits(*sites_, batch)) has_sign_of_life_ = true;
  if (check_) check_->add(batch);  // Outside the lock, so that rings are checked in parallel.
  if (watch_) watch_->add(batch);
  if (path_.empty() || batch.heads().empty()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  records_ += batch.heads().size();
  if (output_.histograms) count(batch);
  if (route_ == Route::kUndecided) {
    route_ = output_.open_allowance-- > 0 ? Route::kFile : Route::kSpool;
    if (route_ == Route::kFile) create_file();
    if (route_ == Route::kSpool) ++output_.open_allowance;
  }
  if (route_ == Route::kSpool) spool(batch);
  if (!writer_) return std::nullopt;
  ++open_turns_;
  return writer_->reserve(batch.heads().size());
}

void LaunchTrace::count(const trace::RecordBatch& batch) {
  if (!histogram_) {
    histogram_ = std::make_unique<HistogramFile>(base_name() + "_hist.csv", *written_kernel_);
  }
  histogram_->add(batch);
}

/// As soon as it happens, since the kernel may never end.
void LaunchTrace::report_size_limit() {
  if (!writer_->exceeded_size_limit() || limit_reported_.test_and_set()) return;
  output_.log.report(
      fmt::format("Trace size limit exceeded: {} stops at {} MiB; the program goes on",
                  path_.native(), output_.options.size_limit_bytes >> 20));
}

void LaunchTrace::spool(const trace::RecordBatch& batch) {
  if (spool_failed_) return;  // A trace is cut short, never left with a gap.
  const Result<Spool::Extent> extent = output_.spool.put(batch);
  if (extent.ok()) {
    spooled_.push_back(*extent);
  } else {
    spool_failed_ = true;
    loss_ = extent.error().message();
  }
}

void LaunchTrace::write(const Turn& turn, const trace::RecordBatch& batch) {
  if (!turn) return;
  try {
    writer_->write(*turn, batch);
    report_size_limit();
  } catch (const std::exception& error) {
    note_loss(error.what());
  }
  end_turn();
}

void LaunchTrace::end_turn() {
  const std::lock_guard lock(mutex_);
  if (--open_turns_ == 0) turns_written_.notify_all();
}

void LaunchTrace::note_loss(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (loss_.empty()) loss_ = reason;
}

void LaunchTrace::write_spooled() {
  trace::RecordBatch batch;
  bool intact = true;
  for (const Spool::Extent& extent : spooled_) {
    const Status read = output_.spool.take(extent, *written_kernel_, batch);
    if (!read.ok()) loss_ = read.error().message();
    intact = intact && read.ok();
    if (writer_ && intact) writer_->write(writer_->reserve(extent.records), batch);
  }
}

void LaunchTrace::finish(trace::Outcome outcome) {
  std::unique_lock lock(mutex_);
  turns_written_.wait(lock, [this] { return open_turns_ == 0; });
  if (check_) check_->finish(loss_.empty() ? outcome : trace::Outcome{State::kIncomplete, loss_});
  if (watch_) watch_->finish();
  if (path_.empty()) return;
  if (route_ != Route::kFile) create_file();
  write_spooled();
  if (!loss_.empty()) outcome = {State::kIncomplete, loss_};
  if (watch_ && watch_->folded_records() > 0) {
    outcome.reason += fmt::format("{}{} records that only repeat a spin loop were left out",
                                  outcome.reason.empty() ? "" : "; ", watch_->folded_records());
  }
  if (writer_) {
    const Status finished = writer_->finish(outcome);
    report_size_limit();
    writer_.reset();
    report(finished.ok() ? outcome
                         : trace::Outcome{State::kIncomplete, finished.error().message()});
  }
  if (histogram_) histogram_->finish(output_.log);
  if (route_ == Route::kFile) ++output_.open_allowance;
}

void LaunchTrace::report(const trace::Outcome& outcome) {
  const std::string name = path_.filename();
  if (outcome.state == State::kIncomplete) {
    // One fault or one full disk can cut thousands of queued launches.
    output_.log.warn_once("incomplete " + launch_.unmangled_name,
                          fmt::format("{} is incomplete: {}", name, outcome.reason));
  } else if (outcome.state == State::kComplete) {
    output_.log.note(fmt::format("wrote {} records to {}", records_, name));
  }
}

}  // namespace warplens::runtime
