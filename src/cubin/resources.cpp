#include "cubin/resources.h"

#include <fmt/core.h>

#include <algorithm>

namespace warplens::cubin {
namespace {

constexpr std::string_view kModuleInfo = ".nv.info";

// Up to sm_89, and before CUDA 13, the top byte of a code section's sh_info repeats the count.
constexpr unsigned kRegisterShift = 24;

// Past the first limit every parameter is described by kParamInfoV2.
constexpr uint32_t kClassicParameterBytes = 4352;
constexpr uint32_t kMaxParameterBytes = 32764;
constexpr uint32_t kMaxBankBytes = 0x8000;

// kParamInfo packs the size above a field that says "in the constant bank".
constexpr unsigned kSizeShift = 18;
constexpr uint32_t kInConstantBank = 0x1f << 12;

std::string info_name(const Function& function) {
  return fmt::format("{}.{}", kModuleInfo, function.name);
}

Result<Attributes> attributes_in(const ElfFile& file, std::string_view name) {
  const auto section = file.find_section(name);
  return section ? parse_attributes(file.content(*section)) : Attributes{};
}

void replace_attributes(ElfFile& file, std::string_view name, const Attributes& attributes) {
  const auto section = file.find_section(name);
  if (section) file.replace(*section, serialize_attributes(attributes));
}

bool describes_parameter(const Attribute& attribute) {
  return attribute.id == AttributeId::kParamInfo || attribute.id == AttributeId::kParamInfoV2;
}

Attribute parameter_info(uint32_t ordinal, uint32_t offset, uint32_t bytes) {
  return Attribute::of_words(AttributeId::kParamInfo,
                             {0, ordinal | offset << 16, bytes << kSizeShift | kInConstantBank});
}

void widen_parameter_info(Attribute& attribute) {
  if (attribute.id != AttributeId::kParamInfo) return;
  attribute.id = AttributeId::kParamInfoV2;
  attribute.set_word(2, attribute.word(2) >> kSizeShift);
}

std::optional<SymbolIndex> section_symbol(const ElfFile& file, SectionIndex section) {
  for (SymbolIndex i = 0; i < file.symbols().size(); ++i) {
    const Symbol& symbol = file.symbols()[i];
    if (symbol.type() == STT_SECTION && symbol.section() == section) return i;
  }
  return std::nullopt;
}

/// Replaces the attribute with the same id, else adds it.
void put(Attributes& attributes, Attribute attribute) {
  const auto found = std::ranges::find(attributes, attribute.id, &Attribute::id);
  if (found == attributes.end()) {
    attributes.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
}

}  // namespace

Result<Attributes> module_attributes(const ElfFile& file) {
  return attributes_in(file, kModuleInfo);
}

Result<Attributes> function_attributes(const ElfFile& file, const Function& function) {
  return attributes_in(file, info_name(function));
}

void set_function_attributes(ElfFile& file, const Function& function,
                             const Attributes& attributes) {
  replace_attributes(file, info_name(function), attributes);
}

Result<Resources> read_resources(const ElfFile& file, const Attributes& module,
                                 const Function& kernel) {
  Resources resources{.registers =
                          file.sections()[kernel.section].header.sh_info >> kRegisterShift};
  for (const Attribute& attribute : module) {
    if (attribute.id == AttributeId::kRegisterCount && attribute.word(0) == kernel.symbol) {
      resources.registers = attribute.word(1);
    }
  }
  WL_ASSIGN(const Attributes own, function_attributes(file, kernel));
  for (const Attribute& attribute : own) {
    if (describes_parameter(attribute)) ++resources.parameter_count;
    if (attribute.id == AttributeId::kCbankParamSize) resources.parameter_bytes = attribute.value;
  }
  return resources;
}

Status set_register_count(ElfFile& file, const Function& kernel, uint32_t registers) {
  WL_ASSIGN(Attributes module, module_attributes(file));
  for (Attribute& attribute : module) {
    if (attribute.id == AttributeId::kRegisterCount && attribute.word(0) == kernel.symbol) {
      attribute.set_word(1, registers);
    }
  }
  replace_attributes(file, kModuleInfo, module);

  WL_ASSIGN(Attributes own, function_attributes(file, kernel));
  for (Attribute& attribute : own) {
    if (attribute.id != AttributeId::kMaxRegisterCount) continue;
    attribute.value = std::max<uint16_t>(attribute.value, registers);
  }
  set_function_attributes(file, kernel, own);

  const uint32_t info = file.sections()[kernel.section].header.sh_info;
  if (info >> kRegisterShift != 0) {
    file.set_section_info(kernel.section,
                          (info & kFunctionSymbolMask) | registers << kRegisterShift);
  }
  return {};
}

Status grow_stack(ElfFile& file, const Function& kernel, uint32_t bytes) {
  constexpr uint32_t kUnbounded = 0xffffffff;  // Recursion: the context's stack limit applies.
  WL_ASSIGN(Attributes module, module_attributes(file));
  bool has_stack_size = false;
  for (Attribute& attribute : module) {
    const bool is_size = attribute.id == AttributeId::kFrameSize ||
                         attribute.id == AttributeId::kMinStackSize ||
                         attribute.id == AttributeId::kMaxStackSize;
    if (!is_size || attribute.word(0) != kernel.symbol) continue;
    has_stack_size = has_stack_size || attribute.id != AttributeId::kFrameSize;
    if (attribute.word(1) != kUnbounded) attribute.set_word(1, attribute.word(1) + bytes);
  }
  if (!has_stack_size) return Error{"the kernel states no stack size", "link the cubin first"};
  replace_attributes(file, kModuleInfo, module);
  return {};
}

Result<ParameterPlace> append_parameter(ElfFile& file, const Function& kernel, uint32_t bytes) {
  WL_ASSIGN(const Resources resources, read_resources(file, {}, kernel));
  WL_ASSIGN(Attributes attributes, function_attributes(file, kernel));
  const auto bank = file.find_section(fmt::format(".nv.constant0.{}", kernel.name));
  const auto bank_symbol = bank ? section_symbol(file, *bank) : std::nullopt;
  if (attributes.empty() || !bank || !bank_symbol) return damaged("a kernel has no parameter bank");

  Bytes content = file.copy(*bank);
  const auto stated = std::ranges::find(attributes, AttributeId::kParamCbank, &Attribute::id);
  const auto bank_offset =
      static_cast<uint32_t>(stated == attributes.end() ? content.size() : stated->word(1) & 0xffff);
  // Something else may follow the parameters, such as the handles of bound textures.
  if (align_up(content.size(), 4) != align_up(bank_offset + resources.parameter_bytes, 4)) {
    return Error{"the kernel's constant bank holds more than its parameters"};
  }
  const auto offset = static_cast<uint32_t>(align_up(resources.parameter_bytes, 8));
  const uint32_t total = offset + bytes;
  const bool has_wide_info =
      std::ranges::count(attributes, AttributeId::kParamInfoV2, &Attribute::id) > 0;
  // Before sm_90 a long list starts elsewhere in the bank, so a short one cannot become long.
  const uint32_t limit =
      has_wide_info || file.sm() >= 90 ? kMaxParameterBytes : kClassicParameterBytes;
  if (total > limit || bank_offset + total > kMaxBankBytes) {
    return Error{fmt::format("the kernel's {} bytes of parameters leave no room for one more",
                             resources.parameter_bytes),
                 "pass the largest one through a pointer"};
  }
  content.resize(bank_offset + total);
  file.replace(*bank, std::move(content));

  // The compiler lists the last parameter first.
  auto first = std::ranges::find_if(attributes, describes_parameter);
  attributes.insert(first, parameter_info(resources.parameter_count, offset, bytes));
  if (has_wide_info || total > kClassicParameterBytes) {
    std::ranges::for_each(attributes, widen_parameter_info);
  }
  put(attributes,
      {Attribute::kInline16, AttributeId::kCbankParamSize, static_cast<uint16_t>(total)});
  put(attributes,
      Attribute::of_words(AttributeId::kParamCbank, {*bank_symbol, bank_offset | total << 16}));
  set_function_attributes(file, kernel, attributes);
  return ParameterPlace{offset, bank_offset + offset};
}

}  // namespace warplens::cubin
