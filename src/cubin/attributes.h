// The attribute lists in `.nv.info` and `.nv.info.<function>`.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "support/bytes.h"
#include "support/result.h"

namespace warplens::cubin {

/// Named after the EIATTR_ names that cuobjdump prints.
enum class AttributeId : uint8_t {
  kMaxThreads = 0x05,
  kParamCbank = 0x0a,
  kExterns = 0x0f,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParamInfo = 0x17,
  kCbankParamSize = 0x19,
  kMaxRegisterCount = 0x1b,
  kExitOffsets = 0x1c,
  kCtaIdReadOffsets = 0x1d,
  kReturnStackSize = 0x1e,
  kMaxStackSize = 0x23,
  kLoadCacheModeOffsets = 0x25,
  kSystemAtomicOffsets = 0x27,
  kCooperativeGroupOffsets = 0x28,
  kCooperativeGroupMasks = 0x29,
  kHalfAtomicOffsets = 0x2d,
  kAtomic16Registers = 0x2e,
  kRegisterCount = 0x2f,
  kWarpWideOffsets = 0x31,
  kIndirectBranchTargets = 0x34,
  kWorkarounds = 0x36,
  kApiVersion = 0x37,
  kMbarrierOffsets = 0x39,
  kClusterShape = 0x3d,
  kUnusedLoadBytes = 0x44,
  kParamInfoV2 = 0x45,
  kSyscallOffsets = 0x46,
  kSystemFenceOffsets = 0x47,
  kAnnotations = 0x55,
};

struct Attribute {
  static constexpr uint8_t kInline16 = 3;
  static constexpr uint8_t kSized = 4;

  uint8_t format = kSized;
  AttributeId id{};
  uint16_t value = 0;  ///< Of every format but kSized.
  Bytes payload;       ///< Of kSized.

  static Attribute of_words(AttributeId id, std::initializer_list<uint32_t> words);

  size_t words() const { return payload.size() / 4; }
  /// Zero past the end, so that a short attribute in a damaged file is harmless.
  uint32_t word(size_t index) const {
    return index < words() ? load<uint32_t>(payload, 4 * index) : 0;
  }
  void set_word(size_t index, uint32_t word) {
    if (index < words()) store(payload, 4 * index, word);
  }

  bool operator==(const Attribute&) const = default;
};

using Attributes = std::vector<Attribute>;

/// How many of its first words are the numbers of symbols. Nothing for a kind that is unknown.
std::optional<size_t> leading_symbols(const Attribute& attribute);

Result<Attributes> parse_attributes(ByteView section);
Bytes serialize_attributes(const Attributes& attributes);

}  // namespace warplens::cubin
