// The main log, the launch events file and messages on stderr. Stdout is the program's, and gets a
// copy of the log only on request.
#pragma once

#include <condition_variable>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/launch_queue.h"
#include "runtime/unprobed_streams.h"
#include "support/file_descriptor.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Prints "warplens: TEXT" on stderr. For when there is no log, or no memory.
void print_message(std::string_view text, std::string_view more = {}) noexcept;

/// Runs `body`. Whatever it throws is reported and never reaches the traced program. Returns
/// whether it ran to its end.
template <typename Body>
bool contain_exceptions(Body&& body) noexcept {
  try {
    body();
    return true;
  } catch (const std::exception& error) {
    print_message("internal error: ", error.what());
    return false;
  }
}

class Log {
 public:
  /// Sees every launch once, soon after it was queued, from one thread at a time.
  using OnLaunches = std::function<void(std::span<const LaunchLine>)>;

  static Result<std::unique_ptr<Log>> open(const std::filesystem::path& folder,
                                           const trace::Settings& settings);
  Log(FileDescriptor main, FileDescriptor events, const trace::Settings& settings,
      OnLaunches on_launches = nullptr);
  ~Log();

  /// For the main log; for stderr too when verbose.
  void note(std::string_view text);
  void note_once(const std::string& text);

  /// Lines that scripts look for, so they get no prefix. A report concerns a trace.
  void echo(std::string_view line);
  void report(std::string_view line);

  /// For the main log and stderr, unless the same `topic` has been warned of before.
  void warn_once(const std::string& topic, std::string_view text);
  void warn_once(const std::string& text) { warn_once(text, text); }

  /// For the event of a launch that is yet to be queued.
  StackIndex keep(const CallStack& stack);

  /// Queues the line for a background thread, and returns the launch's id.
  uint64_t launch(const LaunchLine& line);
  /// The same, unless it would have to wake that thread or to write.
  bool try_launch(const LaunchLine& line) { return queue_.try_push(line).has_value(); }

  void flush();

  /// Whether a launch without probes could be running beside one in this stream.
  bool may_run_beside(CUstream stream);
  void note_native_launch() { unprobed_.note_anywhere(); }
  void note_unprobed_of(Log& other);

  /// Ends the background thread. Later lines are written at once.
  void stop();

 private:
  bool is_new_topic(const std::string& topic);
  void write_in_background();
  void write_line(std::string_view prefix, std::string_view text, bool mirrored);
  void write_launches();

  LaunchQueue queue_;  ///< Closed while the writer is asleep or stopped.
  std::mutex writer_mutex_;
  std::condition_variable wake_writer_;
  bool writer_asleep_ = false;
  bool stopped_ = false;

  std::mutex file_mutex_;  ///< Also for taking from the queue.
  const FileDescriptor main_;
  const FileDescriptor events_;
  std::vector<LaunchLine> writing_;
  std::string text_;
  std::set<std::string> warned_;
  EventLines event_lines_;
  UnprobedStreams unprobed_;
  const OnLaunches on_launches_;

  const bool verbose_;
  const int mirror_;  ///< A descriptor, or -1.
  const bool mirrors_all_;
  const bool mirrors_every_launch_;
  std::jthread writer_;
};

}  // namespace warplens::runtime
