#include "trace/selection_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/json_text.h"

namespace warplens::trace {

std::vector<std::string> category_names(const Selection& selection) {
  std::vector<std::string> names;
  names.reserve(selection.categories.size());
  for (const Category category : selection.categories) {
    names.emplace_back(kCategoryNames.at(static_cast<size_t>(category)));
  }
  return names;
}

bool add_category(Selection& selection, std::string_view name) {
  const auto* found = std::ranges::find(kCategoryNames, name);
  if (found == kCategoryNames.end()) return false;
  selection.categories.insert(static_cast<Category>(found - kCategoryNames.begin()));
  return true;
}

uint32_t manifest_version(const Selection& selection) {
  return selection.end_clusters == 0 ? 1 : 2;
}

std::string selection_json(const Selection& selection) {
  std::vector<std::string> ipoints;
  ipoints.reserve(selection.ipoints.size());
  for (const auto& [mode, ipoint] : selection.ipoints) {
    ipoints.push_back(
        fmt::format(R"("{}": "{}")", mode_name(mode), ipoint == Ipoint::kAfter ? "A" : "B"));
  }
  std::vector<uint32_t> firsts, lasts;
  for (const CtaRange& range : selection.ctas) {
    firsts.push_back(range.first);
    lasts.push_back(range.last);
  }
  const std::string ends = selection.end_clusters == 0
                               ? ""
                               : fmt::format(R"(, "end_clusters": {})", selection.end_clusters);
  return fmt::format(R"({{"instr_begin": {}, "instr_end": {}, "categories": {}, )"
                     R"("ipoints": {{{}}}, "first_ctas": [{}], "last_ctas": [{}]{}{}}})",
                     selection.first_instruction, selection.end_instruction,
                     json_strings(category_names(selection)), fmt::join(ipoints, ", "),
                     fmt::join(firsts, ","), fmt::join(lasts, ","),
                     selection.shared_memory_only ? R"(, "shared_memory_only": true)" : "", ends);
}

std::vector<std::string> describe_narrowing(const Selection& selection) {
  std::vector<std::string> phrases;
  if (selection.end_instruction != Selection{}.end_instruction) {
    phrases.push_back(fmt::format("instructions from {} and below {}", selection.first_instruction,
                                  selection.end_instruction));
  } else if (selection.first_instruction != 0) {
    phrases.push_back(fmt::format("instructions from {}", selection.first_instruction));
  }
  if (!selection.categories.empty()) {
    phrases.push_back(fmt::format("categories {}", fmt::join(category_names(selection), ",")));
  }
  std::vector<std::string> ranges;
  ranges.reserve(selection.ctas.size());
  for (const auto [first, last] : selection.ctas) {
    ranges.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  if (!ranges.empty()) phrases.push_back(fmt::format("CTAs {}", fmt::join(ranges, ",")));
  if (selection.shared_memory_only) phrases.emplace_back("races in shared memory");
  if (selection.end_clusters != 0) {
    phrases.push_back(
        fmt::format("the first and last {} CTAs or clusters", selection.end_clusters));
  }
  return phrases;
}

}  // namespace warplens::trace
