#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "query/record.h"
#include "support/result.h"

namespace warplens::query {

/// Conditions of the form KEY=VALUE, all of which a record must meet.
class Filter {
 public:
  /// Each expression is a list of conditions between semicolons.
  static Result<Filter> parse(std::span<const std::string> expressions);

  bool matches(const Record& record) const;

  /// Without the conditions on these keys.
  Filter without(std::span<const std::string_view> keys) const;
  bool empty() const { return conditions_.empty(); }

 private:
  struct Condition {
    Condition(std::string_view name, std::string_view value);
    bool accepts(std::string_view json) const;

    std::string key;
    std::vector<std::string> spellings;  ///< As JSON.
    std::optional<uint64_t> number;      ///< Also matches a hex string.
    bool has_objects = false;            ///< Then the order of keys must not count.
  };

  std::vector<Condition> conditions_;
};

}  // namespace warplens::query
