#include "runtime/log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/uio.h>

#include <cerrno>
#include <chrono>
#include <functional>

#include "runtime/threads.h"
#include "support/files.h"
#include "support/local_time.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "warplens: ";
constexpr auto kFlushInterval = std::chrono::milliseconds(20);
constexpr size_t kWriteBytes = 1 << 18;

/// Processes that start in the same second want the same name; the later ones add their pid.
Result<FileDescriptor> create_new(const fs::path& stem, std::string_view suffix) {
  fs::path path = stem.native() + std::string(suffix);
  for (int attempt = 0;; ++attempt) {
    FileDescriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (file.valid()) return file;
    if (errno != EEXIST) return file_error("create", path);
    path = fmt::format("{}_pid{}{}{}", stem.native(), ::getpid(),
                       attempt == 0 ? "" : fmt::format("_{}", attempt), suffix);
  }
}

int mirror_descriptor(trace::Mirror mirror) {
  if (mirror == trace::Mirror::kOff) return -1;
  return mirror == trace::Mirror::kStdout ? STDOUT_FILENO : STDERR_FILENO;
}

/// A log that cannot be written has nowhere to say so; the traces report the same full disk.
void write_text(int file, std::string_view text) {
  if (file >= 0) write_all(file, bytes_of(text));
}

template <typename Append>
void write_lines(int file, const std::vector<LaunchLine>& lines, std::string& text, Append append) {
  if (file < 0) return;
  for (const LaunchLine& line : lines) {
    append(text, line);
    if (text.size() >= kWriteBytes || &line == &lines.back()) {
      write_text(file, text);
      text.clear();
    }
  }
}

}  // namespace

void print_message(std::string_view text, std::string_view more) noexcept {
  const auto piece = [](std::string_view part) {
    return iovec{const_cast<char*>(part.data()), part.size()};
  };
  const std::array pieces{piece(kPrefix), piece(text), piece(more), piece("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, pieces.data(), pieces.size());
}

Result<std::unique_ptr<Log>> Log::open(const fs::path& folder, const trace::Settings& settings) {
  const std::string time = local_time("%Y%m%d_%H%M%S");
  WL_ASSIGN(FileDescriptor main, create_new(folder / ("cutracer_main_" + time), ".log"));
  FileDescriptor events;
  if (settings.kernel_events != trace::KernelEvents::kOff) {
    WL_ASSIGN(events, create_new(folder / ("cutracer_kernel_events_" + time), ".ndjson"));
  }
  return std::make_unique<Log>(std::move(main), std::move(events), settings);
}

Log::Log(FileDescriptor main, FileDescriptor events, const trace::Settings& settings,
         OnLaunches on_launches)
    : main_(std::move(main)),
      events_(std::move(events)),
      event_lines_(settings.kernel_events),
      on_launches_(std::move(on_launches)),
      verbose_(settings.verbose > 0),
      mirror_(mirror_descriptor(settings.mirror)),
      mirrors_all_(settings.mirror != trace::Mirror::kAuto),
      // With no mode, the launches are what the user came for.
      mirrors_every_launch_(mirrors_all_ || !settings.rewrites_kernels()),
      writer_(start_thread("warplens-log", [this] { write_in_background(); })) {}

Log::~Log() { stop(); }

void Log::note(std::string_view text) {
  if (verbose_) print_message(text);
  write_line(kPrefix, text, mirrors_all_ && !(verbose_ && mirror_ == STDERR_FILENO));
}

void Log::echo(std::string_view line) { write_line("", line, mirrors_all_); }

void Log::report(std::string_view line) { write_line("", line, true); }

StackIndex Log::keep(const CallStack& stack) {
  const std::lock_guard lock(file_mutex_);
  return event_lines_.keep(stack);
}

bool Log::is_new_topic(const std::string& topic) {
  const std::lock_guard lock(file_mutex_);
  return warned_.insert(topic).second;
}

void Log::note_once(const std::string& text) {
  if (is_new_topic(text)) note(text);
}

void Log::warn_once(const std::string& topic, std::string_view text) {
  if (!is_new_topic(topic)) return;
  print_message(text);
  write_line(kPrefix, text, mirror_ == STDOUT_FILENO);
}

void Log::write_line(std::string_view prefix, std::string_view text, bool mirrored) {
  flush();
  const std::string line = fmt::format("{}{}\n", prefix, text);
  const std::lock_guard lock(file_mutex_);
  write_text(main_.get(), line);
  if (mirrored) write_text(mirror_, line);
}

uint64_t Log::launch(const LaunchLine& line) {
  std::optional<uint64_t> id = queue_.try_push(line);
  while (!id) {
    std::unique_lock lock(writer_mutex_);
    id = queue_.try_push_even_if_closed(line);
    const bool stopped = stopped_;
    if (!stopped && std::exchange(writer_asleep_, false)) {
      queue_.open();
      wake_writer_.notify_one();
    }
    lock.unlock();
    if (!id || stopped) flush();
  }
  return *id;
}

void Log::flush() {
  const std::lock_guard lock(file_mutex_);
  writing_.clear();
  queue_.take(writing_);
  write_launches();
}

bool Log::may_run_beside(CUstream stream) {
  flush();
  return unprobed_.may_run_beside(stream);
}

void Log::note_unprobed_of(Log& other) {
  other.flush();
  unprobed_.note_all_of(other.unprobed_);
}

void Log::write_launches() {
  for (const LaunchLine& line : writing_) {
    if (line.is_chosen() && !needs_no_probes(*line.kernel, line.config.dynamic_shared_bytes))
      continue;
    line.in_graph ? unprobed_.note_anywhere() : unprobed_.note(line.stream);
  }
  if (on_launches_) contain_exceptions([this] { on_launches_(writing_); });
  write_lines(main_.get(), writing_, text_, append_log_line);
  write_lines(events_.get(), writing_, text_, std::bind_front(&EventLines::append, &event_lines_));
  write_lines(mirror_, writing_, text_, [this](std::string& text, const LaunchLine& line) {
    if (line.is_chosen() || mirrors_every_launch_) append_log_line(text, line);
  });
}

void Log::stop() {
  {
    const std::lock_guard lock(writer_mutex_);
    stopped_ = true;
    queue_.close();
  }
  wake_writer_.notify_one();
  if (writer_.joinable()) writer_.join();
  flush();
}

/// Polls while launches keep coming, so that a launch almost never pays for a wake-up.
void Log::write_in_background() {
  std::unique_lock lock(writer_mutex_);
  while (!wake_writer_.wait_for(lock, kFlushInterval, [this] { return stopped_; })) {
    if (queue_.close_if_empty()) {
      writer_asleep_ = true;
      wake_writer_.wait(lock, [this] { return stopped_ || !writer_asleep_; });
      continue;
    }
    lock.unlock();
    flush();
    lock.lock();
  }
}

}  // namespace warplens::runtime
