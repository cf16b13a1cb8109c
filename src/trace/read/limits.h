// The largest inputs that readers accept. docs/formats.md lists them for users.
#pragma once

#include <cstddef>

namespace warplens::trace {

inline constexpr size_t kMaxMetadataBytes = size_t{64} << 20;  ///< Also a manifest or a wlt chunk.
inline constexpr size_t kMaxRecordLineBytes = size_t{1} << 20;
inline constexpr size_t kMaxJsonDepth = 32;
inline constexpr size_t kMaxRecordKeys = 256;
inline constexpr int kMaxZstdWindowLog = 27;
/// Records differ at least in their index, which holds real traces far below this ratio.
inline constexpr size_t kMaxExpansion = 4000;
inline constexpr size_t kFreeExpansionBytes = size_t{80} << 20;  ///< Above the longest line.
inline constexpr size_t kMaxTableEntries = size_t{1} << 20;  ///< Instructions, files and the like.
inline constexpr size_t kMaxSiteRegisters = 1024;
inline constexpr size_t kMaxSiteTableBytes = size_t{256} << 20;

}  // namespace warplens::trace
