#include "sass/timeline.h"

#include "sass/asynchrony.h"

namespace warplens::sass {

std::string_view awaited_name(Role role) {
  switch (role) {
    case Role::kMbarrierWait: return "mbarrier";
    case Role::kBarrier: return "barrier";
    case Role::kClusterWait: return "cluster barrier";
    case Role::kWaitGroups: return "copies";
    case Role::kWaitMma:
    case Role::kWarpgroupWait: return "wgmma";
    default: return {};
  }
}

TimelinePart timeline_part(const Instruction& instruction, Role role) {
  if (!awaited_name(role).empty()) return TimelinePart::kWait;
  if (role == Role::kExit) return TimelinePart::kExit;
  if (role == Role::kTensorMma || closes_mma_group(instruction)) return TimelinePart::kProduct;
  return async_unit(instruction) == AsyncUnit::kTma ? TimelinePart::kCopy : TimelinePart::kNone;
}

}  // namespace warplens::sass
