#include "sass/mbarrier_value.h"

#include "sass/ordering.h"

namespace warplens::sass {
namespace {

MbarrierValue value_of_arrival(const Instruction& instruction, const MbarrierArrival& arrival) {
  const auto* state = std::get_if<Reg>(&instruction.operands.front());
  if (state != nullptr && *state != kRZ) return {.is_result = true, .words = {*state, *state + 1}};
  const bool has_bytes = !std::holds_alternative<OtherOperand>(arrival.bytes);
  return {.words = {has_bytes ? arrival.bytes : arrival.arrivals}};
}

}  // namespace

MbarrierValue mbarrier_value(const Instruction& instruction, const Arch& arch) {
  const Ordering ordering = ordering_of(instruction, arch);
  switch (ordering.role) {
    case Role::kMbarrierInit: return {.words = {ordering.first, ordering.second}};
    case Role::kMbarrierArrive:
    case Role::kMbarrierAfterCopies: return value_of_arrival(instruction, ordering.arrival);
    case Role::kMbarrierWait:
      if (ordering.succeeded.uniform || ordering.succeeded.is_constant())
        return {.is_result = true, .is_wait = true};
      return {.is_result = true, .words = {ordering.succeeded}, .is_wait = true};
    default: return {};
  }
}

}  // namespace warplens::sass
