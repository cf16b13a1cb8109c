// Takes one kernel out of its module. The driver and CUPTI keep copies of every cubin that is
// loaded, and a library's holds hundreds of kernels.
#pragma once

#include <string_view>

#include "support/bytes.h"
#include "support/result.h"

namespace warplens::cubin {

/// The module without its other kernels and without debugging information. Symbols get new
/// numbers, so it refuses a cubin with anything that could hold one in a place unknown to us.
Result<Bytes> isolate_kernel(ByteView cubin, std::string_view kernel);

}  // namespace warplens::cubin
