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
