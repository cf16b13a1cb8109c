// Writes down each kernel's delays before it first runs: in the log, the dump and the receipt.
#pragma once

#include <sys/stat.h>

#include <mutex>
#include <set>

#include "rewrite/site_table.h"
#include "runtime/log.h"
#include "trace/settings.h"

namespace warplens::runtime {

class DelayRecords {
 public:
  DelayRecords(const trace::Settings& settings, Log& log) : settings_(settings), log_(log) {}

  void before_launch(const rewrite::SiteTable& sites, const trace::LaunchInfo& launch);

  void note_native(const std::string& mangled);

  /// Warns if a replay delayed nothing.
  void at_exit();

 private:
  void log_points(const trace::KernelDelays& kernel);
  Status dump(trace::KernelDelays kernel);
  trace::DelayConfig dumped_by_this_run() const;
  void add_receipt(std::string_view outcome, const std::string& mangled);

  const trace::Settings& settings_;
  Log& log_;
  std::mutex mutex_;
  std::set<uint64_t> recorded_;  ///< Checksums, as is the next.
  std::set<uint64_t> delayed_;
  std::set<std::string> native_;
  std::optional<trace::DelayConfigText> dump_;
  struct stat written_ {};  ///< Tells whether another process has added to the dump since.
};

}  // namespace warplens::runtime
