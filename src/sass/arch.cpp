#include "sass/arch.h"

#include <fmt/core.h>

#include <array>

namespace warplens::sass {
namespace {

// clang-format off
constexpr std::array kArchs = {
    //   sm   nvdisasm  verified  stack top  local window  late FP64
    Arch{80,  "SM80",   false,    0x28,      0x20,         true},
    Arch{86,  "SM86",   false,    0x28,      0x20,         true},
    Arch{89,  "SM89",   false,    0x28,      0x20,         true},
    Arch{90,  "SM90a",  true,     0x28,      0x20,         false},
    Arch{100, "SM100a", false,    0x37c,     0x2f8,        false},
    Arch{120, "SM120a", false,    0x37c,     0x2f8,        true},
};
// clang-format on

}  // namespace

std::span<const Arch> supported_archs() { return kArchs; }

Result<Arch> find_arch(uint32_t sm) {
  std::string known;
  for (const Arch& arch : kArchs) {
    if (arch.sm == sm) return arch;
    known += fmt::format("{}sm_{}", known.empty() ? "" : ", ", arch.sm);
  }
  return Error{fmt::format("sm_{} code cannot be rewritten", sm), "supported are " + known};
}

}  // namespace warplens::sass
