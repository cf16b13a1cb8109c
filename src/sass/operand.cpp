#include "sass/operand.h"

#include <charconv>

namespace warplens::sass {
namespace {

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Removes and returns what comes before the first of `separators`, and drops the separator.
std::string_view take_until(std::string_view& text, std::string_view separators) {
  const size_t end = text.find_first_of(separators);
  const std::string_view head = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return head;
}

std::optional<uint64_t> whole_number(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<int64_t> hex_number(std::string_view text) {
  const bool negative = consume(text, "-");
  if (!consume(text, "0x")) return std::nullopt;
  const auto value = whole_number(text, 16);
  if (!value) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *value : *value);
}

/// The number in `R12`, `URZ`, `P0` or `UPT`, where `last` stands for `last_index`.
std::optional<uint8_t> register_index(std::string_view text, std::string_view prefix,
                                      std::string_view last, uint8_t last_index) {
  if (!consume(text, prefix)) return std::nullopt;
  const std::string_view name = take_until(text, ".|");
  if (name == last) return last_index;
  const auto index = whole_number(name, 10);
  if (!index || *index >= last_index) return std::nullopt;
  return static_cast<uint8_t>(*index);
}

std::optional<Reg> parse_reg(std::string_view text) {
  const auto index = register_index(text, "R", "Z", number(kRZ));
  return index ? std::optional(Reg{*index}) : std::nullopt;
}

std::optional<UniformReg> parse_uniform(std::string_view text, const Arch& arch) {
  const auto index = register_index(text, "UR", "Z", arch.uniform_zero());
  return index ? std::optional(UniformReg{*index}) : std::nullopt;
}

std::optional<Predicate> parse_predicate(std::string_view text) {
  const bool negated = consume(text, "!");
  const bool uniform = consume(text, "U");
  const auto index = register_index(text, "P", "T", Predicate::kTrueIndex);
  return index ? std::optional(Predicate{*index, negated, uniform}) : std::nullopt;
}

/// Parses the sum that follows an opening bracket.
std::optional<Address> parse_sum(std::string_view text, const Arch& arch) {
  Address address;
  for (std::string_view sum = take_until(text, "]"); !sum.empty();) {
    std::string_view term = take_until(sum, "+");
    if (const auto offset = hex_number(term)) {
      address.offset = static_cast<int32_t>(*offset);
    } else if (const auto uniform = parse_uniform(term, arch)) {
      address.uniform = uniform;
    } else if (const auto base = parse_reg(take_until(term, "."))) {
      address.base = base;
      while (!term.empty()) {
        std::string_view suffix = take_until(term, ".");
        if (suffix == "64") address.pair_base = true;
        if (suffix == "U32") address.narrow_base = true;
        if (consume(suffix, "X")) address.scale = whole_number(suffix, 10).value_or(1);
      }
    } else {
      return std::nullopt;
    }
  }
  return address;
}

Descriptor::Kind descriptor_kind(std::string_view name) {
  if (name == "gdesc") return Descriptor::Kind::kMatrix;
  if (name == "idesc") return Descriptor::Kind::kInstruction;
  return name == "tmem" ? Descriptor::Kind::kTensorMemory : Descriptor::Kind::kCacheHint;
}

Operand parse_bracketed(std::string_view text, const Arch& arch) {
  const std::string_view kind = take_until(text, "[");
  const auto first = parse_sum(text, arch);
  if (!first) return OtherOperand{};
  if (kind.empty()) return *first;

  take_until(text, "]");
  auto second = consume(text, "[") ? parse_sum(text, arch) : std::nullopt;
  if (kind == "c" && second) return Constant{static_cast<uint32_t>(first->offset), second->offset};
  if (kind == "cx" || !first->uniform) return OtherOperand{};
  if (!second) return Descriptor{*first->uniform, descriptor_kind(kind)};
  second->descriptor = first->uniform;
  return *second;
}

}  // namespace

Operand parse_operand(std::string_view text, const Arch& arch) {
  if (const auto value = hex_number(text)) return Immediate{*value};
  if (const auto predicate = parse_predicate(text)) return *predicate;
  text.remove_prefix(std::min(text.find_first_not_of("-~|"), text.size()));
  if (text.find('[') != std::string_view::npos) return parse_bracketed(text, arch);
  if (const auto reg = parse_reg(text)) return *reg;
  if (const auto reg = parse_uniform(text, arch)) return *reg;
  return OtherOperand{};
}

}  // namespace warplens::sass
