// The main log, the launch events file and messages on stderr. Never stdout: that is the program's.
#pragma once

#include <condition_variable>
#include <exception>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>
#include <thread>
#include <vector>

#include "runtime/kernel.h"
#include "support/file_descriptor.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Prints "warplens: TEXT" on stderr. For when there is no log, or no memory.
void print_message(std::string_view text, std::string_view more = {}) noexcept;

/// Runs `body`. Whatever it throws is reported and never reaches the traced program.
template <typename Body>
void contain_exceptions(Body&& body) noexcept {
  try {
    body();
  } catch (const std::exception& error) {
    print_message("internal error: ", error.what());
  }
}

/// Plain data, because the launching thread only queues it.
struct LaunchLine {
  const Kernel* kernel = nullptr;  ///< Must outlive the log.
  LaunchConfig config;
  CUstream stream = nullptr;
  uint64_t id = 0;
  std::optional<uint64_t> checksum;
  bool in_graph = false;
};

class Log {
 public:
  static Result<std::unique_ptr<Log>> open(const std::filesystem::path& folder,
                                           const trace::Settings& settings);
  Log(FileDescriptor main, FileDescriptor events, bool verbose);
  ~Log();

  /// For the main log; for stderr too when verbose.
  void note(std::string_view text);

  /// For both, unless the same `topic` has been warned of before.
  void warn_once(const std::string& topic, std::string_view text);
  void warn_once(const std::string& text) { warn_once(text, text); }

  /// Queues the line for a background thread.
  void launch(const LaunchLine& line);

  void flush();

  /// Ends the background thread. Later lines are written at once.
  void stop();

 private:
  void write_in_background();
  void write_message(std::string_view text);

  std::mutex queue_mutex_;
  std::condition_variable queued_;
  std::vector<LaunchLine> queue_;
  bool writer_asleep_ = false;
  bool stopped_ = false;

  std::mutex file_mutex_;  ///< Taken before queue_mutex_.
  const FileDescriptor main_;
  const FileDescriptor events_;
  std::vector<LaunchLine> writing_;
  std::string text_;
  std::set<std::string> warned_;

  const bool verbose_;
  std::jthread writer_;
};

}  // namespace warplens::runtime
