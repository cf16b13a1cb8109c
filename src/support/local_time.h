#pragma once

#include <array>
#include <ctime>
#include <string>

namespace warplens {

/// `format` is strftime's, and gives at most 63 characters.
inline std::string local_time(const char* format, std::time_t time = std::time(nullptr)) {
  std::tm parts{};
  std::array<char, 64> text{};
  ::localtime_r(&time, &parts);
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace warplens
