#include "runtime/output_folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "support/files.h"
#include "support/text.h"
#include "trace/naming.h"
#include "trace/settings.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNanosPerSecond = 1'000'000'000;

int64_t nanoseconds(const timespec& time) { return time.tv_sec * kNanosPerSecond + time.tv_nsec; }

int64_t now_ns(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return nanoseconds(time);
}

/// In clock ticks since boot; 0 if the system does not tell.
int64_t process_start_ticks() {
  constexpr size_t kFieldAfterName = 19;
  const FileDescriptor file(::open("/proc/self/stat", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  if (::read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return 0;
  const std::string_view line(buffer.data());
  const auto fields = split_list(line.substr(line.rfind(')') + 1), ' ');
  if (fields.size() <= kFieldAfterName) return 0;
  return static_cast<int64_t>(parse_unsigned(fields[kFieldAfterName]).value_or(0));
}

/// Rounded up, so that the files of a run that ended just before this one count as old.
int64_t process_start_ns() {
  const int64_t now = now_ns(CLOCK_REALTIME);
  const int64_t ticks = process_start_ticks();
  if (ticks == 0) return now;
  const int64_t since_boot = (ticks + 1) * (kNanosPerSecond / ::sysconf(_SC_CLK_TCK));
  return now - now_ns(CLOCK_BOOTTIME) + since_boot;
}

/// Under `warplens trace`, all processes of the command are one run, even one after another.
int64_t run_start_ns() {
  const auto start = parse_unsigned(environment_value(trace::kRunStartVariable));
  return start ? static_cast<int64_t>(*start) : process_start_ns();
}

}  // namespace

std::string OutputFolder::rank_folder() {
  // The innermost launcher first: torchrun often runs under Slurm.
  constexpr std::pair<const char*, const char*> kRankAndSize[] = {
      {"RANK", "WORLD_SIZE"},
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  for (const auto& [rank_variable, size_variable] : kRankAndSize) {
    const auto rank = parse_unsigned(environment_value(rank_variable));
    const auto size = parse_unsigned(environment_value(size_variable));
    if (rank && size && *size > 1) return fmt::format("rank{}", *rank);
  }
  return {};
}

Result<std::unique_ptr<OutputFolder>> OutputFolder::open(const fs::path& as_given) {
  auto folder = std::make_unique<OutputFolder>();
  folder->as_given_ = as_given;
  std::error_code error;
  folder->path_ = as_given.empty() ? fs::current_path(error) : fs::absolute(as_given, error);
  if (!error) fs::create_directories(folder->path_, error);
  if (error) {
    return Error{fmt::format("cannot create {}: {}", as_given.native(), error.message()),
                 "set WARPLENS_OUTPUT_DIR to a writable folder"};
  }
  folder->lock_ = FileDescriptor(::open(folder->path_.c_str(), O_RDONLY | O_CLOEXEC));
  // A file system without locks still gets the peer's names.
  folder->owns_plain_names_ =
      ::flock(folder->lock_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
  folder->run_start_ns_ = run_start_ns();
  return folder;
}

/// A child may have come and gone before we took the lock.
bool OutputFolder::written_during_this_run(const fs::path& file) const {
  struct stat status {};
  return ::stat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
         nanoseconds(status.st_mtim) > run_start_ns_;
}

fs::path OutputFolder::next_trace(uint64_t checksum, std::string_view kernel,
                                  trace::Format format) {
  std::unique_lock lock(mutex_);
  const uint64_t iteration = iterations_[trace::trace_base_name(checksum, 0, kernel)]++;
  lock.unlock();
  const std::string base = trace::trace_base_name(checksum, iteration, kernel);
  const std::string_view suffix = trace::format_suffix(format);
  fs::path path = path_ / fmt::format("{}{}", base, suffix);
  if (!owns_plain_names_ || written_during_this_run(path)) {
    path = path_ / fmt::format("{}_pid{}{}", base, ::getpid(), suffix);
  }
  if (!keeps_paths_) return path;
  lock.lock();
  return traces_.emplace_back(std::move(path));
}

void OutputFolder::count_on_from(OutputFolder& earlier) {
  const std::scoped_lock locks(mutex_, earlier.mutex_);
  iterations_ = earlier.iterations_;
}

/// A launch that the driver refused has left no file.
std::vector<fs::path> OutputFolder::traces() {
  const std::lock_guard lock(mutex_);
  std::erase_if(traces_, [](const fs::path& path) { return ::access(path.c_str(), F_OK) != 0; });
  return traces_;
}

Result<std::string> OutputFolder::dump_cubin(uint64_t checksum, std::string_view kernel,
                                             ByteView cubin) {
  const std::string name = trace::cubin_file_name(checksum, kernel);
  const std::lock_guard lock(mutex_);
  const auto [dump, is_new] = dumps_.try_emplace(name);
  if (is_new) dump->second = link_or_write(path_ / name, cubin);
  WL_TRY(dump->second);
  return (as_given_ / name).native();
}

/// A library's cubin holds hundreds of kernels, and a copy for each would come to gigabytes.
Status OutputFolder::link_or_write(const fs::path& path, ByteView cubin) {
  fs::path& copy = latest_of_size_[cubin.size()];
  if (!copy.empty() && link_if_equal(copy, cubin, path)) return {};
  WL_TRY(write_file_atomically(path, cubin));
  copy = path;
  return {};
}

}  // namespace warplens::runtime
