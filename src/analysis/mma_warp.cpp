#include "analysis/mma_warp.h"

#include <algorithm>

#include "support/text.h"

namespace warplens::analysis {
namespace {

/// With the types that go without saying.
struct Family {
  std::string_view opcode, accumulator, input;
};

constexpr Family kFamilies[] = {{"HMMA", "", "f16"}, {"QMMA", "", ""},      {"OMMA", "", ""},
                                {"IMMA", "s32", ""}, {"BMMA", "s32", "b1"}, {"DMMA", "f64", "f64"}};

constexpr std::string_view kTypes[] = {"F16",  "F32",  "BF16", "TF32", "E4M3", "E5M2", "E3M2",
                                       "E2M3", "E2M1", "S8",   "U8",   "S4",   "U4"};

/// "16x8x4", or with the sizes run together, as in "16816".
void read_shape(std::string_view modifier, MmaForm& form) {
  std::string digits(modifier);
  std::erase(digits, 'x');
  for (const auto& [prefix, m] : {std::pair<std::string_view, uint32_t>{"168", 16}, {"88", 8}}) {
    if (!digits.starts_with(prefix)) continue;
    const auto k = parse_unsigned(digits.substr(prefix.size()));
    if (!k || *k > UINT32_MAX) return;
    form.m = m;
    form.n = 8;
    form.k = static_cast<uint32_t>(*k);
  }
}

}  // namespace

std::optional<MmaForm> parse_warp_mma(std::string_view sass) {
  if (sass.find("MMA") == std::string_view::npos) return std::nullopt;
  const sass::Instruction instruction = sass::parse_instruction(sass, *sass::find_arch(120));
  const auto* family = std::ranges::find(kFamilies, instruction.name, &Family::opcode);
  if (family == std::end(kFamilies)) return std::nullopt;

  MmaForm form{.opcode = instruction.name, .sparse = instruction.has_modifier("SP")};
  // The accumulator's type comes first, then A's and B's.
  std::vector<std::string> types;
  if (!family->accumulator.empty()) types.emplace_back(family->accumulator);
  for (const std::string& modifier : instruction.modifiers) {
    read_shape(modifier, form);
    if (std::ranges::find(kTypes, modifier) != std::end(kTypes))
      types.push_back(to_lower_ascii(modifier));
  }
  if (types.empty()) types.emplace_back();
  if (types.size() == 1) types.emplace_back(family->input);
  form.accumulator_type = types[0];
  form.a = {.type = types[1], .source = "registers"};
  form.b = {.type = types.back(), .source = "registers"};
  if (instruction.has_modifier("SF")) {
    form.scale_type = instruction.has_modifier("UE4M3") ? "ue4m3" : "ue8m0";
    form.scale_block = (instruction.has_modifier("4X") ? 16 : 32) * (form.sparse ? 2 : 1);
  }
  return form;
}

}  // namespace warplens::analysis
