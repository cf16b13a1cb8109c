#include "runtime/delay_records.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <bit>
#include <chrono>

#include "rewrite/delay.h"
#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/local_time.h"
#include "support/text.h"
#include "trace/delay_receipt.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

std::string timestamp_with_milliseconds() {
  using namespace std::chrono;
  const auto now = system_clock::now();
  return fmt::format("{}.{:03}", local_time("%FT%T", system_clock::to_time_t(now)),
                     duration_cast<milliseconds>(now.time_since_epoch()).count() % 1000);
}

uint64_t modified_ns(const struct stat& file) {
  return static_cast<uint64_t>(file.st_mtim.tv_sec) * 1'000'000'000 + file.st_mtim.tv_nsec;
}

bool is_same_version(const struct stat& a, const struct stat& b) {
  return a.st_ino == b.st_ino && a.st_size == b.st_size && modified_ns(a) == modified_ns(b);
}

/// Makes the run's processes take turns. The dump itself is replaced, so a neighbour holds the
/// lock.
class DumpLock {
 public:
  explicit DumpLock(const fs::path& dump) : path_(dump.native() + ".lock") {
    struct stat held {};
    do {
      file_ = FileDescriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
    } while (file_.valid() && ::lockf(file_.get(), F_LOCK, 0) == 0 &&
             ::fstat(file_.get(), &held) == 0 && held.st_nlink == 0);
  }
  DumpLock(const DumpLock&) = delete;
  ~DumpLock() {
    if (file_.valid()) ::unlink(path_.c_str());
  }

 private:
  std::string path_;
  FileDescriptor file_;
};

std::string log_suffix(const trace::DelaySettings& delays) {
  std::string suffix = delays.policy.by_cluster() ? " [CLUSTER]" : "";
  if (const uint32_t mask = delays.policy.warp_mask; mask != 0) {
    suffix += fmt::format(" [WARPGROUP mask={:#x} id={}]", mask,
                          delays.warpgroup_mask != 0 ? std::countr_zero(mask) / 4 : -1);
  }
  return delays.replay ? suffix + " [REPLAY]" : suffix;
}

}  // namespace

void DelayRecords::before_launch(const rewrite::SiteTable& sites, const trace::LaunchInfo& launch) {
  if (!sites.delays) return;
  const rewrite::AppliedDelays& applied = *sites.delays;
  const auto warn = [&](const std::string& text) {
    log_.warn_once(fmt::format("{}: {}", launch.unmangled_name, text));
  };
  const bool lacks_cluster =
      applied.needs_cluster && launch.cluster[0] * launch.cluster[1] * launch.cluster[2] <= 1;
  if (lacks_cluster) warn("[CLUSTER] its clusters have one CTA, so none is delayed");
  const uint32_t mask = settings_.delays.policy.warp_mask;
  const bool lacks_warps = mask != 0 && 32U * std::countr_zero(mask) >=
                                            launch.block[0] * launch.block[1] * launch.block[2];
  if (lacks_warps) warn("its blocks have none of the chosen warps, so none is delayed");

  const std::lock_guard lock(mutex_);
  if (recorded_.insert(sites.kernel->checksum).second) {
    for (const std::string& warning : applied.warnings) warn(warning);
    log_points(applied.kernel);
    if (const Status written = dump(applied.kernel); !written.ok())
      log_.warn_once(written.error().message());
  }
  if (lacks_cluster || lacks_warps || delayed_.contains(sites.kernel->checksum) ||
      !applied.kernel.any_is_on())
    return;
  delayed_.insert(sites.kernel->checksum);
  add_receipt(trace::kDelayedReceipt, applied.kernel.name);
}

void DelayRecords::note_native(const std::string& mangled) {
  const std::lock_guard lock(mutex_);
  if (settings_.delays.enabled && native_.insert(mangled).second)
    add_receipt(trace::kNativeReceipt, mangled);
}

void DelayRecords::at_exit() {
  const std::lock_guard lock(mutex_);
  if (!settings_.delays.replay || !delayed_.empty()) return;
  log_.warn_once(fmt::format(
      "this process ran no kernel with the delays of {}; {}", settings_.delay_load_path.native(),
      recorded_.empty() ? "see whether it launches those kernels"
                        : "if the kernels were compiled again, record the delays again"));
}

void DelayRecords::log_points(const trace::KernelDelays& kernel) {
  const std::string suffix = log_suffix(settings_.delays);
  for (const auto& [pc, point] : kernel.points) {
    log_.echo(fmt::format("Delay injection: kernel={} pc={:#x} sass='{}' enabled={} delay={}{}",
                          kernel.name, pc, point.sass, point.on, point.delay_ns, suffix));
  }
}

/// With the kernels of the run's other processes, such as the ranks of a job.
trace::DelayConfig DelayRecords::dumped_by_this_run() const {
  const trace::DelaySettings& delays = settings_.delays;
  struct stat file {};
  // A campaign, which asks for a receipt, gives each trial a fresh dump for all that it runs.
  const uint64_t start =
      settings_.delay_receipt_path.empty()
          ? parse_unsigned(environment_value(trace::kRunStartVariable)).value_or(0)
          : 0;
  if (::stat(settings_.delay_dump_path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
      modified_ns(file) >= start) {
    auto found = trace::read_delay_config(settings_.delay_dump_path);
    if (found.ok() && found->policy == delays.policy && found->delay_ns == delays.max_ns) {
      return *std::move(found);
    }
  }
  return {.delay_ns = delays.max_ns, .policy = delays.policy};
}

Status DelayRecords::dump(trace::KernelDelays kernel) {
  const fs::path& path = settings_.delay_dump_path;
  if (path.empty()) return {};
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code reported_by_the_write;
  fs::create_directories(folder, reported_by_the_write);
  const DumpLock lock(path);

  struct stat file {};
  if (!dump_) {
    dump_.emplace(dumped_by_this_run());
  } else if (::stat(path.c_str(), &file) == 0 && !is_same_version(file, written_)) {
    for (const auto& [key, other] : dumped_by_this_run().kernels) dump_->add(key, other);
  }
  kernel.timestamp = timestamp_with_milliseconds();
  dump_->add(kernel.key(), kernel);
  Status written = write_output_file(path, bytes_of(dump_->text()));
  ::stat(path.c_str(), &written_);
  return written;
}

void DelayRecords::add_receipt(std::string_view outcome, const std::string& mangled) {
  const fs::path& path = settings_.delay_receipt_path;
  if (path.empty()) return;
  const FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file.valid() || !write_all(file.get(), bytes_of(fmt::format("{}{}\n", outcome, mangled)))) {
    log_.warn_once(file_error("write", path).message());
  }
}

}  // namespace warplens::runtime
