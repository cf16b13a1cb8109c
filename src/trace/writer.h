// Writes one launch's trace from many threads. Encoding and compression run in parallel on the
// callers' threads; a ticket fixes each batch's place in the file and its trace_index values.
#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"
#include "trace/record.h"

namespace warplens::trace {

enum class Format : uint8_t { kNdjson, kZstd, kWlt, kText, kClp };

Result<Format> parse_format(std::string_view name);

/// Fails when a format needs a program that is not installed. Ask before anything runs.
Status check_format_available(Format format);

/// ".ndjson", ".ndjson.zst", ".wlt", ".log" or ".clp".
std::string_view format_suffix(Format format);

std::string_view format_name(Format format);
std::optional<Format> format_by_suffix(const std::filesystem::path& path);

/// Whose keys NDJSON lines have: those of the current CUTracer, or only those of 0.3.0.
enum class Compat : uint8_t { kCurrent, kRelease030 };

struct LaunchInfo {
  std::string unmangled_name;
  uint64_t ctx = 0;
  uint64_t func_addr = 0;
  uint64_t grid_launch_id = 0;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  std::array<uint32_t, 3> cluster{1, 1, 1};
  /// "launch_attribute", "required_function_attribute" or "unknown".
  std::string cluster_source = "unknown";
  uint32_t nregs = 0;
  uint32_t shmem_static = 0;
  uint32_t shmem_dynamic = 0;
  std::string cubin_path;                  ///< Empty when no cubin was dumped.
  std::vector<std::string> cpu_callstack;  ///< Empty when none was taken.
  std::string cpu_callstack_source;        ///< "pytorch", "cpython_gil" or "backtrace".

  bool operator==(const LaunchInfo&) const = default;
};

/// How a launch's trace ended.
struct Outcome {
  enum class State : uint8_t {
    kComplete,
    kIncomplete,  ///< Cut short; what the file holds is valid.
    kNative,      ///< The kernel ran without probes, so there are no records.
    kUnknown,     ///< Written by another tool, which does not say.
  };
  State state = State::kComplete;
  std::string reason;  ///< Why it is not complete.

  bool operator==(const Outcome&) const = default;
};

struct WriterOptions {
  Format format = Format::kNdjson;
  int zstd_level = 0;  ///< 0 for the default.
  Compat compat = Compat::kCurrent;
  uint64_t size_limit_bytes = 0;  ///< Batches are dropped once the file is this large; 0 for none.
};

class TraceWriter {
 public:
  struct Ticket {
    uint64_t sequence = 0;
    uint64_t first_index = 0;
  };

  /// Creates the file. Until finish(), readers see it as incomplete.
  static Result<std::unique_ptr<TraceWriter>> create(const std::filesystem::path& path,
                                                     std::shared_ptr<const KernelInfo> kernel,
                                                     const LaunchInfo& launch,
                                                     const WriterOptions& options);

  virtual ~TraceWriter() = default;

  /// Takes the next place in the file. A thread must write its ticket before it takes another,
  /// from any writer, or two threads can wait for each other.
  virtual Ticket reserve(uint64_t records) = 0;

  /// Encodes, and writes in the ticket's turn; it waits for that unless the result is small. After
  /// a failure such as a full disk, later batches are discarded at once and finish() reports it.
  virtual void write(Ticket ticket, const RecordBatch& batch) = 0;

  /// Records the counts and the outcome, once every ticket has been written. If the size limit
  /// dropped records, the trace is incomplete and the error starts "Trace size limit exceeded".
  virtual Status finish(const Outcome& outcome) = 0;

  /// Whether the size limit has dropped records. Any thread may ask at any time.
  virtual bool exceeded_size_limit() const { return false; }
};

}  // namespace warplens::trace
