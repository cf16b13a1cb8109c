// The probes. Each is described here once, for every architecture.
#pragma once

#include "rewrite/capture.h"
#include "rewrite/probe_builder.h"

namespace warplens::rewrite {

/// Runs first in a kernel: sets up the stack pointer that later probes park under, and tells the
/// host that the rewritten code is what started.
void emit_entry(Assembler& out, const ProbeContext& context);

/// Sends one record through the channel, unless the guard is false in every lane.
void emit_record(Assembler& out, const ProbeContext& context, const Capture& capture);

/// Goes before an instruction that overwrites something that `capture` needs after it.
void emit_stash(Assembler& out, const ProbeContext& context, const Capture& capture);

/// Goes after an instruction that computes the stack pointer. alloca subtracts any size first and
/// aligns second, and a probe in between could not park. Aligning early changes no result.
void emit_stack_alignment(Assembler& out);

/// Adds `bytes` to a code address that a moved instruction left in `pair`.
void emit_pc_correction(Assembler& out, const ProbeContext& context, sass::Predicate guard,
                        sass::Reg pair, int32_t bytes);

}  // namespace warplens::rewrite
