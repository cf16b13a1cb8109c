// A Selection as the trace files and `info` spell it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "trace/selection.h"

namespace warplens::trace {

inline constexpr std::array<std::string_view, 3> kCategoryNames{"mma", "tma", "sync"};

std::vector<std::string> category_names(const Selection& selection);

/// False, and nothing is added, for an unknown name.
bool add_category(Selection& selection, std::string_view name);

/// The oldest that can say all of it. Earlier readers then refuse a
/// sampled trace, which they would take for a whole one.
uint32_t manifest_version(const Selection& selection);

/// The manifest's `selection` object.
std::string selection_json(const Selection& selection);

/// One phrase for each way in which the trace leaves records out. Empty when it leaves out none.
std::vector<std::string> describe_narrowing(const Selection& selection);

}  // namespace warplens::trace
