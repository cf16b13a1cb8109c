// A record as a query sees it: any keys, with values that stay text until someone needs more.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace warplens::query {

struct Member {
  std::string_view key;
  std::string_view json;  ///< Valid and compact, with strings escaped as json_string does.

  bool operator==(const Member&) const = default;
};

using Record = std::vector<Member>;

/// Empty when the key is absent. Of two equal keys the later one counts.
inline std::string_view value_of(const Record& record, std::string_view key) {
  for (size_t i = record.size(); i-- > 0;) {
    if (record[i].key == key) return record[i].json;
  }
  return {};
}

/// Appends bytes from which unpack() makes the record again, pointing into them.
void pack(const Record& record, std::string& out);
void unpack(std::string_view packed, Record& record);

}  // namespace warplens::query
