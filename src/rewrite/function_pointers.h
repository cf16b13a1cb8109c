// A clone's device functions have other addresses than the original's. Calling through either kind
// of pointer works, but the two never compare equal.
#pragma once

#include "rewrite/kernel_code.h"

namespace warplens::rewrite {

/// Fails if the code takes a device function's address and goes on to compare it. It follows the
/// address through registers, in the order of the code, and not through memory.
Status check_function_pointers(const KernelCode& code, const cubin::ElfFile& file,
                               const std::vector<cubin::RelocationTable>& relocations);

}  // namespace warplens::rewrite
