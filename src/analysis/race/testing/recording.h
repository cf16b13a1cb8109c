// Makes up the records of a launch, from SASS and the values of its registers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/race/checker.h"

namespace warplens::analysis::race::testing {

using Kernel = std::shared_ptr<const trace::KernelInfo>;
using Row = std::array<uint32_t, trace::kLanes>;

inline constexpr uint32_t kWholeWarp = 0xffffffff;
inline constexpr uint64_t kGlobalBase = 0x7f00'0000'0000;
inline constexpr uint64_t kSharedWindow = 0x7e00'0000'0000;

/// Has the sites that the rewriter plans. Commits count on scoreboard 0.
Kernel make_kernel(const std::vector<std::string>& sass,
                   trace::ModeSet modes = {trace::Mode::kRace}, uint32_t sm = 90,
                   std::string_view function = "made_up");

/// `first + lane * step` in each lane.
Row row(uint32_t first, uint32_t step = 0);
/// What `SYNCS.EXCH` writes for an mbarrier that expects `count` arrivals.
uint32_t mbarrier_word(uint32_t count);

/// Registers that are not listed hold zero.
struct Values {
  std::map<uint8_t, Row> regs;
  std::map<uint8_t, uint32_t> uregs;
  Row result{};  ///< What a flag's load or an atomic returns.
  trace::TmaTransfer transfer;
};

struct Who {
  uint32_t cta = 0;
  uint32_t warp = 0;
  uint32_t lanes = kWholeWarp;
};

struct Record {
  trace::RecordHead head;
  std::vector<uint32_t> words;
};

/// Of a launch with one dimension.
class Recording {
 public:
  Recording(Kernel code, uint32_t ctas, uint32_t threads, uint32_t ctas_in_cluster = 1);

  /// Adds every record of one execution of an instruction.
  void run(uint32_t opcode_id, const Who& who, const Values& values = {});
  void run_at(trace::Ipoint ipoint, uint32_t opcode_id, const Who& who, const Values& values = {});
  void run_in_all_warps(uint32_t opcode_id, const Values& values = {});

  /// Hands the records so far to the checker, and forgets them.
  void flush(Checker& checker);
  Findings check(const trace::Outcome& outcome = {}) const;

  Kernel kernel;
  trace::LaunchInfo launch;
  std::vector<Record> records;

 private:
  uint32_t warps_;
  uint32_t sequence_ = 0;
};

trace::RecordBatch batch_of(std::span<const Record> records);

/// A line for each finding and each gap, as "error read-after-write 3 7" with two opcode ids.
std::vector<std::string> summary(const Findings& found);

}  // namespace warplens::analysis::race::testing
