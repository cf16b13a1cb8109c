#include "trace/wlt_format.h"

#include <xxhash.h>

namespace warplens::trace::wlt {

uint64_t content_checksum(std::string_view stored) {
  return XXH3_64bits(stored.data(), stored.size());
}

uint32_t header_checksum(ChunkHeader header) {
  header.header_checksum = 0;
  return static_cast<uint32_t>(
      content_checksum({reinterpret_cast<const char*>(&header), sizeof header}));
}

}  // namespace warplens::trace::wlt
