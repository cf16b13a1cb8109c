// Replaces a function's code, and keeps all that points into it true.
#pragma once

#include <unordered_map>

#include "cubin/functions.h"

namespace warplens::cubin {

/// The new byte offset of each instruction that moved, by its old one.
using Moves = std::unordered_map<uint32_t, uint32_t>;

/// Relocations and the instruction offsets in `.nv.info` follow their instructions. Branch targets
/// stay as they are. `relocations` is the file's, and is updated with it.
Status replace_code(ElfFile& file, const Function& function, Bytes code, const Moves& moves,
                    std::vector<RelocationTable>& relocations);

/// From sm_100, a cubin also holds its code in a portable form, from which the driver may generate
/// it again, without probes and with variables of its own.
void remove_portable_code(ElfFile& file);

}  // namespace warplens::cubin
