// Which instructions a timeline shows.
#pragma once

#include "sass/ordering.h"

namespace warplens::sass {

enum class TimelinePart : uint8_t { kNone, kExit, kWait, kCopy, kProduct };

/// Every probe costs time, so of a group of wgmma instructions only the last takes part.
TimelinePart timeline_part(const Instruction& instruction, Role role);

/// What a wait waits for, as "mbarrier".
std::string_view awaited_name(Role role);

}  // namespace warplens::sass
