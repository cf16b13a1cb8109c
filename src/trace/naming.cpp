#include "trace/naming.h"

#include <fmt/format.h>

namespace warplens::trace {
namespace {

constexpr size_t kMaxNameLength = 150;

std::string safe_name(std::string_view mangled) {
  std::string name(mangled.substr(0, kMaxNameLength));
  for (char& c : name) {
    const bool safe = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                      c == '$' || c == '.' || c == '-';
    if (!safe) c = '_';
  }
  return name;
}

}  // namespace

std::string trace_base_name(uint64_t checksum, uint64_t iteration, std::string_view mangled) {
  return fmt::format("kernel_{:x}_iter{}_{}", checksum, iteration, safe_name(mangled));
}

std::string cubin_file_name(uint64_t checksum, std::string_view mangled) {
  return fmt::format("kernel_{:x}_{}.cubin", checksum, safe_name(mangled));
}

}  // namespace warplens::trace
