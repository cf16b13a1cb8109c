#pragma once

#include <atomic>
#include <memory>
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

  /// May be called on several threads.
  bool matches(const Record& record) const;

  /// For when no record has matched this filter or its copies: the conditions that look mistyped.
  std::vector<std::string> doubts() const;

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
    bool doubled_equals = false;
    std::shared_ptr<std::atomic<bool>> key_seen = std::make_shared<std::atomic<bool>>();
  };

  std::vector<Condition> conditions_;
};

}  // namespace warplens::query
