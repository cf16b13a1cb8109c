// --group-by. Groups come in the order of their values as text, as in CUTracer.
#pragma once

#include <unordered_map>

#include "query/matches.h"
#include "query/output.h"
#include "query/query.h"

namespace warplens::query {

Status print_groups(const Query& query, Matches& matches, Output& output);
Status print_counts(const Query& query, Matches& matches, Output& output);

/// Sorts by the label and then by the value, so that 1 and "1" are two groups.
std::string group_key(std::string_view json);
std::string_view label_of(std::string_view group_key);
/// "null" for the records that lack the key.
std::string_view json_of(std::string_view group_key);

/// How many records each group has had, for as many groups as fit in memory.
class GroupCounts {
 public:
  uint64_t& operator[](const std::string& key);
  bool contains(const std::string& key) const { return counts_.contains(key); }
  bool full() const { return bytes_ > kMemoryBytes; }
  const std::unordered_map<std::string, uint64_t>& all() const { return counts_; }

 private:
  static constexpr size_t kMemoryBytes = size_t{16} << 20;

  std::unordered_map<std::string, uint64_t> counts_;
  size_t bytes_ = 0;
};

}  // namespace warplens::query
