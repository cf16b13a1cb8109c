// What a series of samples amounts to.
#pragma once

#include <span>

#include "analysis/finding.h"
#include "debugger/sample.h"

namespace warplens::debugger {

/// A wait inside a cluster is a hang once this many samples agree.
inline constexpr size_t kAgreeingSamples = 4;
/// Waits on global memory must agree for this long.
inline constexpr Milliseconds kStallTime{8000};

struct Verdict {
  /// CUTracer's. The first three are hangs, and the last is undecided.
  enum class Kind : uint8_t { kBarrier, kLooping, kMixed, kNoHang, kNoActiveKernel, kOutOfScope };

  Kind kind = Kind::kNoActiveKernel;
  std::string kernel;  ///< Demangled; empty if none ran.
  uint64_t samples = 0;
  uint64_t warps = 0;
  std::map<std::string, uint64_t> status_counts;
  std::vector<std::string> notes;
  /// The wait loop with the most warps: its instructions' pcs, and those warps.
  std::vector<uint32_t> loop_pcs;
  std::vector<std::string> loop_warps;
  analysis::Findings found;

  bool is_hang() const { return kind <= Kind::kMixed; }
};

/// For one process's samples, oldest first, of which the last were taken at `last_stop`.
Verdict judge(std::span<const Sample> samples, uint64_t last_stop);

/// On a GPU that others use, cuda-gdb leaves a running kernel out of some samples, so that it seems
/// to have ended. Only launches seen by `early_stop` count, or a stream of kernels would never get
/// its verdict.
bool may_be_left_out(std::span<const Sample> samples, uint64_t last_stop, uint64_t early_stop);

/// For a core dump, where nothing can be seen to last.
Verdict judge_one_look(std::span<const Sample> samples);

/// Which of the three its status counts make it.
Verdict::Kind kind_of_hang(const Verdict& verdict);

/// The lines "Verdict:", "Kernel:" and so on.
std::string verdict_text(const Verdict& verdict);

}  // namespace warplens::debugger
