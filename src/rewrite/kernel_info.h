// The static description of a kernel that its traces carry.
#pragma once

#include "cubin/line_table.h"
#include "rewrite/kernel_code.h"
#include "trace/record.h"

namespace warplens::rewrite {

/// Everything but the modes and the sites.
trace::KernelInfo describe_kernel(const KernelCode& code, const cubin::LineTable& lines,
                                  const sass::Arch& arch);

}  // namespace warplens::rewrite
