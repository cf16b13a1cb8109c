// The record model. A record is one warp executing one instruction. What is the same for every
// execution stands once, in a Site; what differs is a RecordHead and some payload words.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/modes.h"
#include "trace/selection.h"
#include "trace/tma.h"

namespace warplens::trace {

inline constexpr uint32_t kLanes = 32;

/// The numbers are those of `mem_space` in NDJSON.
enum class MemorySpace : uint8_t {
  kNone = 0,
  kLocal = 1,
  kGeneric = 2,
  kGlobal = 3,
  kShared = 4,
  kConstant = 5,
  kGlobalToShared = 6,
  kSurface = 7,
  kTexture = 8,
  kDistributedShared = 9,
  kTensorMemory = 10,
  kTensorCoreMemory = 11,
};

/// A place where a function was inlined.
struct CallSite {
  uint32_t file = 0;  ///< Index in KernelInfo::files.
  uint32_t line = 0;

  bool operator==(const CallSite&) const = default;
};

/// One static instruction. Its index in KernelInfo::instructions is its `opcode_id`.
struct InstructionInfo {
  uint32_t pc = 0;  ///< Bytes from the start of its function.
  std::string sass;
  std::string binary;  ///< The 16 bytes in memory order, as bare hex; empty if unknown.
  std::vector<uint8_t> regs;
  std::vector<uint8_t> uregs;
  uint32_t function = 0;             ///< Index in KernelInfo::functions.
  uint32_t file = 0;                 ///< Index in KernelInfo::files; meaningless when `line` is 0.
  uint32_t line = 0;                 ///< 0 when there is no line information.
  std::vector<CallSite> inlined_at;  ///< From the inside out.

  bool operator==(const InstructionInfo&) const = default;
};

/// A key in which another tool's NDJSON record differs from the one that warplens would write.
struct KeyOverride {
  std::string key;
  std::string json;  ///< The value; empty when the record lacks the key.

  bool operator==(const KeyOverride&) const = default;
};

/// The static part of one kind of record at one instruction.
///
/// Payload words by mode, with every inactive lane zero:
///   opcode_only      none
///   reg_trace        regs.size() x 32 lanes, then one word for each of uregs
///   mem_addr_trace   32 low halves of the addresses, then 32 high halves
///   mem_value_trace  the same 64, then value_words() x 32 lanes
///   tma_trace        a TmaTransfer
///   race             as reg_trace, with the registers that race_values.h describes
struct Site {
  Mode mode = Mode::kOpcodeOnly;
  uint32_t opcode_id = 0;
  uint32_t pc = 0;
  Ipoint ipoint = Ipoint::kBefore;
  std::vector<uint8_t> regs;               ///< reg_trace and race only.
  std::vector<uint8_t> uregs;              ///< reg_trace and race only.
  MemorySpace space = MemorySpace::kNone;  ///< Memory modes only.
  uint32_t access_size = 0;                ///< Bytes per lane; mem_value_trace only.
  bool is_load = false;                    ///< mem_value_trace only.
  /// Only in converted traces, where inactive lanes also keep whatever they held.
  std::vector<KeyOverride> overrides;

  bool has_registers() const { return mode == Mode::kRegTrace || mode == Mode::kRace; }

  uint32_t value_words() const { return access_size >= 16 ? 4 : (access_size + 3) / 4; }

  uint32_t payload_words() const {
    switch (mode) {
      case Mode::kOpcodeOnly: return 0;
      case Mode::kRace:
      case Mode::kRegTrace: return static_cast<uint32_t>(regs.size() * kLanes + uregs.size());
      case Mode::kMemAddrTrace: return 2 * kLanes;
      case Mode::kMemValueTrace: return (2 + value_words()) * kLanes;
      case Mode::kTmaTrace: return kTmaTransferWords;
    }
    return 0;
  }

  /// The payload's last words, which are not rows of lanes.
  uint32_t uniform_words() const {
    if (mode == Mode::kTmaTrace) return kTmaTransferWords;
    return has_registers() ? static_cast<uint32_t>(uregs.size()) : 0;
  }

  bool operator==(const Site&) const = default;
};

/// What every launch of one rewritten kernel shares.
struct KernelInfo {
  std::string mangled_name;
  uint64_t checksum = 0;
  uint32_t sm_family = 0;
  ModeSet modes;
  std::vector<InstructionInfo> instructions;  ///< The kernel's own first, then its callees'.
  std::vector<Site> sites;
  std::vector<std::string> functions;  ///< Mangled; the kernel first.
  std::vector<std::string> files;
  /// What the rewriter could not trace or did not know, one sentence each.
  std::vector<std::string> notes;
  Selection selection;

  bool operator==(const KernelInfo&) const = default;
};

struct RecordHead {
  uint32_t site = 0;  ///< Index in KernelInfo::sites.
  uint32_t active_mask = 0;
  std::array<uint32_t, 3> cta{};
  uint64_t warp = 0;       ///< Grid-wide.
  uint64_t timestamp = 0;  ///< Host epoch nanoseconds when the record was drained.

  bool operator==(const RecordHead&) const = default;
};

/// Records in arrival order. Their payloads lie back to back, in the same order.
class RecordBatch {
 public:
  /// Adds a record and returns its payload, uninitialised and valid until the next call.
  std::span<uint32_t> add(const RecordHead& head, size_t payload_words) {
    heads_.push_back(head);
    const size_t start = used_words_;
    used_words_ += payload_words;
    if (used_words_ > words_.size()) words_.resize(2 * used_words_);
    return {words_.data() + start, payload_words};
  }

  /// For records that already have a trace_index. A batch numbers all of its records or none.
  std::span<uint32_t> add_numbered(const RecordHead& head, size_t payload_words, uint64_t index) {
    indices_.push_back(index);
    return add(head, payload_words);
  }

  /// The trace_index of a record, where an unnumbered batch starts at `first_index`.
  uint64_t index_of(size_t record, uint64_t first_index = 0) const {
    return indices_.empty() ? first_index + record : indices_[record];
  }

  /// Keeps the memory, so that a reused batch does not allocate.
  void clear() {
    heads_.clear();
    indices_.clear();
    used_words_ = 0;
  }

  std::span<const RecordHead> heads() const { return heads_; }
  std::span<const uint32_t> words() const { return {words_.data(), used_words_}; }

 private:
  std::vector<RecordHead> heads_;
  std::vector<uint64_t> indices_;
  std::vector<uint32_t> words_;
  size_t used_words_ = 0;
};

}  // namespace warplens::trace
