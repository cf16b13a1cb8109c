// What a `race` record holds. Like reg_trace it lists registers by number, but only those that the
// race model reads, and the instruction's text says what each one means.
//
// Sources come first. A record that was taken after its instruction ends with the results, so a
// register that is both stands twice. One from before a wait says that the wait goes on.
// Numbers that no register has stand for the values below; the probes keep 249 for themselves.
#pragma once

#include <cstdint>

namespace warplens::trace {

/// In `regs`: each lane's predicates, with Pn in bit n.
inline constexpr uint8_t kPredicatesValue = 255;

/// In `uregs`: the record's place among all of the launch's records that have one, from 0.
inline constexpr uint8_t kSequenceValue = 254;

/// In `uregs`: the generic addresses at which shared and local memory start. Each is a pair.
inline constexpr uint8_t kSharedWindowValue = 250;
inline constexpr uint8_t kLocalWindowValue = 252;

}  // namespace warplens::trace
