// The probes that delay. They send nothing to the host.
#pragma once

#include "rewrite/delay.h"
#include "rewrite/probe_builder.h"

namespace warplens::rewrite {

/// Follows the entry probe of a kernel with random delays.
void emit_visit_reset(Assembler& out, const ProbeContext& context);

void emit_delay_before(Assembler& out, const ProbeContext& context, const InstructionDelay& delay);
void emit_delay_after(Assembler& out, const ProbeContext& context, const InstructionDelay& delay);

}  // namespace warplens::rewrite
