#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::trace {

/// What to record. Each mode writes records of the type of the same name.
enum class Mode : uint8_t {
  kOpcodeOnly,
  kRegTrace,
  kMemAddrTrace,
  kMemValueTrace,
  kTmaTrace,
  kRace,  ///< Also writes the tma_trace records of copies.
};

inline constexpr std::array kAllModes{Mode::kOpcodeOnly,    Mode::kRegTrace, Mode::kMemAddrTrace,
                                      Mode::kMemValueTrace, Mode::kTmaTrace, Mode::kRace};

class ModeSet {
 public:
  ModeSet() = default;
  ModeSet(std::initializer_list<Mode> modes) {
    for (const Mode mode : modes) add(mode);
  }

  void add(Mode mode) { bits_ |= 1U << static_cast<unsigned>(mode); }
  bool has(Mode mode) const { return (bits_ >> static_cast<unsigned>(mode) & 1U) != 0; }
  bool empty() const { return bits_ == 0; }
  bool operator==(const ModeSet&) const = default;

 private:
  uint32_t bits_ = 0;
};

std::string_view mode_name(Mode mode);
std::optional<Mode> find_mode(std::string_view name);
std::vector<std::string_view> mode_names(ModeSet modes);

/// Parses a comma list. An unknown name is an error.
Result<ModeSet> parse_modes(std::string_view list);

}  // namespace warplens::trace
