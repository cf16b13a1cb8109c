// Which keys a site's NDJSON lines have, in which order, and which values vary between them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "trace/record.h"
#include "trace/writer.h"

namespace warplens::trace {

/// A value that is filled in for each line.
enum class Field : uint8_t {
  kNone,
  kActiveMask,
  kAddrs,
  kCta,
  kCtx,
  kDescAddr,
  kLaunchId,
  kRegs,
  kTimestamp,
  kTmaParamSize,
  kTmaTransferInfo,
  kTraceIndex,
  kUregs,
  kValues,
  kWarp,
};

struct Member {
  std::string key;
  Field field = Field::kNone;
  std::string json;  ///< The value, when `field` is kNone.
};

/// CUTracer's order: alphabetical, but for the keys of cluster attribution and of a TMA transfer.
bool key_precedes(std::string_view left, std::string_view right);

/// The members of a site's lines in order, its overrides applied.
std::vector<Member> line_members(const Site& site, Compat compat = Compat::kCurrent);

}  // namespace warplens::trace
