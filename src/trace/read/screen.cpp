#include "trace/read/screen.h"

#include <sched.h>

#include <algorithm>
#include <future>
#include <thread>

#include "support/text.h"
#include "trace/read/limits.h"

namespace warplens::trace {
namespace {

/// Less work than this does not pay for starting a thread.
constexpr size_t kMinPartBytes = size_t{256} << 10;
/// With more, reading the file is what takes the time.
constexpr size_t kMaxParts = 4;

size_t most_parts() {
  static const size_t processors = [] {
    cpu_set_t allowed;
    return ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? static_cast<unsigned>(CPU_COUNT(&allowed))
               : std::thread::hardware_concurrency();
  }();
  return std::min(processors, kMaxParts);
}

std::vector<LineRun> screen_part(std::string_view text, const LineTest& unwanted) {
  std::vector<LineRun> runs;
  bool in_run = false;
  for (size_t size = 0; (size = text.find('\n')) != text.npos; text.remove_prefix(size + 1)) {
    const bool was_in_run = in_run;
    in_run = size <= kMaxRecordLineBytes && unwanted(trim_spaces(text.substr(0, size)));
    if (!in_run) continue;
    if (!was_in_run) runs.push_back({text.data()});
    runs.back().bytes += size + 1;
    ++runs.back().lines;
  }
  return runs;
}

}  // namespace

/// Enough to share among threads, or for one, little enough to stay in its cache.
size_t screening_bytes() { return most_parts() > 1 ? size_t{4} << 20 : kMinPartBytes; }

std::vector<LineRun> find_unwanted(std::string_view text, const LineTest& unwanted) {
  std::vector<std::future<std::vector<LineRun>>> others;
  for (size_t parts = std::min(most_parts(), text.size() / kMinPartBytes); parts > 1; --parts) {
    const size_t end = text.find('\n', text.size() / parts);
    if (end == text.npos) break;
    // Where no thread can be started, the part is done when it is asked for.
    others.push_back(std::async(std::launch::async | std::launch::deferred, screen_part,
                                text.substr(0, end + 1), std::cref(unwanted)));
    text.remove_prefix(end + 1);
  }
  const std::vector<LineRun> last = screen_part(text, unwanted);
  std::vector<LineRun> runs;
  for (auto& part : others) std::ranges::copy(part.get(), std::back_inserter(runs));
  runs.insert(runs.end(), last.begin(), last.end());
  return runs;
}

}  // namespace warplens::trace
