// What an analysis found, and what it could not look at.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace warplens::analysis {

enum class Severity : uint8_t { kError, kWarning, kInfo };

struct SourceFrame {
  std::string file;
  uint32_t line = 0;

  bool operator==(const SourceFrame&) const = default;
};

/// One instruction of a kernel or of a function that it calls.
struct CodePlace {
  std::string function;  ///< Mangled.
  uint32_t pc = 0;
  std::string sass;
  std::vector<SourceFrame> frames;  ///< From the inside out; empty with no line information.

  bool operator==(const CodePlace&) const = default;
};

/// One execution that takes part in a finding.
struct Side {
  std::string action;  ///< As "write", "TMA write", "wgmma read", "arrive" or "exit".
  CodePlace place;
  std::array<uint32_t, 3> cta{};
  uint32_t warp = 0;  ///< In its CTA.
  uint32_t lanes = 0;

  bool operator==(const Side&) const = default;
};

/// Bytes that both sides touch. Tensor memory counts columns.
struct Overlap {
  std::string space;  ///< "shared", "global" or "tensor".
  uint64_t address = 0;
  uint32_t bytes = 0;

  bool operator==(const Overlap&) const = default;
};

struct TensorMemoryLifetime {
  uint32_t dealloc_pc = 0;
  /// Of the mbarrier that the freeing warp last waited on.
  std::optional<uint32_t> guard_barrier_offset;
  std::vector<uint32_t> ldtm_pcs;

  bool operator==(const TensorMemoryLifetime&) const = default;
};

struct HangCause {
  /// "missing-arrivals", "missing-bytes", "wrong-phase", "barrier-count",
  /// "skipped-cluster-barrier", "flag-never-set", "circular-wait", "missing-lanes",
  /// "behind-another-wait" or "unknown".
  std::string cause;
  std::vector<uint32_t> warps;  ///< Those of the first side's CTA that wait there.

  bool operator==(const HangCause&) const = default;
};

struct Evidence;

/// Defined apart, in evidence.h, since few need it. Copies share it, and compare by value.
class SharedEvidence {
 public:
  SharedEvidence() = default;
  explicit SharedEvidence(Evidence evidence);

  /// Null if there is none.
  const Evidence* get() const { return evidence_.get(); }
  bool operator==(const SharedEvidence& other) const;

 private:
  std::shared_ptr<const Evidence> evidence_;
};

/// Everything but `count` describes the first occurrence.
struct Finding {
  std::string kind;  ///< A FindingKind's name.
  Severity severity = Severity::kError;
  std::string kernel;  ///< Demangled.
  std::string message;
  std::string advice;       ///< Which wait or fence is missing.
  std::vector<Side> sides;  ///< The earlier first.
  std::optional<Overlap> overlap;
  /// The last synchronisation of the first side's that the second side had seen.
  std::optional<CodePlace> last_ordered_by;
  std::optional<TensorMemoryLifetime> tensor_memory;
  std::optional<HangCause> hang;
  uint64_t count = 1;
  uint64_t launch_id = 0;
  SharedEvidence evidence;

  bool operator==(const Finding&) const = default;
};

/// Something that was not checked, so that no finding there does not mean clean.
struct Unchecked {
  std::string kernel;  ///< Demangled; empty when it concerns the whole run.
  std::string reason;
  uint64_t count = 1;  ///< Launches.

  bool operator==(const Unchecked&) const = default;
};

struct Findings {
  std::vector<Finding> findings;
  std::vector<Unchecked> unchecked;
};

/// A row of the registry of detectors.
struct FindingKind {
  std::string_view name;
  std::string_view category;  ///< CUTracer's name for the detector, where it has one.
  std::string_view summary;
  /// Otherwise all occurrences at one pair of instructions are one finding.
  bool one_for_each_warp = false;
};

std::span<const FindingKind> finding_kinds();
/// Null for a name that the registry lacks.
const FindingKind* find_finding_kind(std::string_view name);

namespace kind {
inline constexpr std::string_view kReadAfterWrite = "read-after-write";
inline constexpr std::string_view kWriteAfterRead = "write-after-read";
inline constexpr std::string_view kWriteAfterWrite = "write-after-write";
inline constexpr std::string_view kSameValue = "same-value-writes";
inline constexpr std::string_view kMissingFence = "missing-fence";
inline constexpr std::string_view kMissingProxyFence = "missing-proxy-fence";
inline constexpr std::string_view kNarrowScope = "narrow-scope";
inline constexpr std::string_view kBeforeStart = "access-before-start";
inline constexpr std::string_view kAfterExit = "access-after-exit";
inline constexpr std::string_view kMbarrierMisuse = "mbarrier-misuse";
inline constexpr std::string_view kTensorMemoryLifetime = "tmem-lifetime";
inline constexpr std::string_view kHang = "hang";
inline constexpr std::string_view kRacecheck = "racecheck";
}  // namespace kind

}  // namespace warplens::analysis
