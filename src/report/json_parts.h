// Small pieces from which this folder's writers put JSON together.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <optional>
#include <vector>

#include "support/json_text.h"

namespace warplens::report {

inline std::string hex(uint64_t value) { return fmt::format(R"("{:#x}")", value); }

inline std::string joined(const std::vector<std::string>& items) {
  return fmt::format("[{}]", fmt::join(items, ","));
}

template <typename Item, typename ToJson>
std::string array_of(const std::vector<Item>& items, ToJson to_json) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(to_json(item));
  return joined(texts);
}

template <typename Item, typename ToJson>
std::string or_null(const std::optional<Item>& item, ToJson to_json) {
  return item ? to_json(*item) : "null";
}

}  // namespace warplens::report
