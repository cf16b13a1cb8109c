// The result records of gdb's machine interface.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/result.h"

namespace warplens::debugger {

/// A string, or a tuple or list of items.
struct MiValue {
  std::string name;
  std::string text;
  std::vector<MiValue> items;

  /// An empty value if there is no such item.
  const MiValue& operator[](std::string_view item) const;
  bool operator==(const MiValue&) const = default;
};

/// The results of the `^done` line among `output`. An `^error` line gives its message.
Result<MiValue> parse_mi(std::string_view output);

}  // namespace warplens::debugger
