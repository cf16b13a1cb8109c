#include "query/record.h"

#include "support/bytes.h"

namespace warplens::query {

void pack(const Record& record, std::string& out) {
  for (const auto& [key, json] : record) {
    const uint64_t sizes = key.size() << 32 | json.size();
    out.append(reinterpret_cast<const char*>(&sizes), sizeof sizes).append(key).append(json);
  }
}

void unpack(std::string_view packed, Record& record) {
  record.clear();
  while (!packed.empty()) {
    const auto sizes = load<uint64_t>(bytes_of(packed), 0);
    const std::string_view key = packed.substr(sizeof sizes, sizes >> 32);
    const std::string_view json = packed.substr(sizeof sizes + key.size(), sizes & UINT32_MAX);
    record.push_back({key, json});
    packed.remove_prefix(sizeof sizes + key.size() + json.size());
  }
}

}  // namespace warplens::query
