#include "cubin/attributes.h"

#include "cubin/elf_file.h"

namespace warplens::cubin {
namespace {

struct AttributeHeader {
  uint8_t format;
  AttributeId id;
  uint16_t value_or_size;
};

}  // namespace

Attribute Attribute::of_words(AttributeId id, std::initializer_list<uint32_t> words) {
  Attribute attribute{.id = id};
  for (const uint32_t word : words) append(attribute.payload, word);
  return attribute;
}

std::optional<size_t> leading_symbols(const Attribute& attribute) {
  using enum AttributeId;
  if (attribute.format != Attribute::kSized) return 0;
  switch (attribute.id) {
    case kExterns: return attribute.words();
    case kParamCbank:
    case kFrameSize:
    case kMinStackSize:
    case kMaxStackSize:
    case kRegisterCount: return 1;
    case kMaxThreads:
    case kRequiredThreads:
    case kParamInfo:
    case kExitOffsets:
    case kCtaIdReadOffsets:
    case kReturnStackSize:
    case kLoadCacheModeOffsets:
    case kSystemAtomicOffsets:
    case kCooperativeGroupOffsets:
    case kCooperativeGroupMasks:
    case kHalfAtomicOffsets:
    case kAtomic16Registers:
    case kWarpWideOffsets:
    case kIndirectBranchTargets:
    case kWorkarounds:
    case kApiVersion:
    case kMbarrierOffsets:
    case kClusterShape:
    case kUnusedLoadBytes:
    case kParamInfoV2:
    case kSyscallOffsets:
    case kSystemFenceOffsets:
    case kAnnotations: return 0;
    default: return std::nullopt;
  }
}

Result<Attributes> parse_attributes(ByteView section) {
  Attributes attributes;
  while (!section.empty()) {
    if (section.size() < sizeof(AttributeHeader)) return damaged("an attribute is cut off");
    const auto header = load<AttributeHeader>(section, 0);
    section = section.subspan(sizeof header);
    Attribute& attribute = attributes.emplace_back(Attribute{header.format, header.id});
    if (header.format != Attribute::kSized) {
      attribute.value = header.value_or_size;
      continue;
    }
    if (section.size() < header.value_or_size) return damaged("an attribute is cut off");
    attribute.payload.assign(section.begin(), section.begin() + header.value_or_size);
    section = section.subspan(header.value_or_size);
  }
  return attributes;
}

Bytes serialize_attributes(const Attributes& attributes) {
  Bytes section;
  for (const Attribute& attribute : attributes) {
    const auto size = static_cast<uint16_t>(attribute.payload.size());
    append(section,
           AttributeHeader{attribute.format, attribute.id,
                           attribute.format == Attribute::kSized ? size : attribute.value});
    section.insert(section.end(), attribute.payload.begin(), attribute.payload.end());
  }
  return section;
}

}  // namespace warplens::cubin
