// The `kernel_metadata` line, without its line end. It comes in three parts, because the middle
// one holds the instruction table and is the same for every launch.
#pragma once

#include <string>

#include "trace/record.h"
#include "trace/writer.h"

namespace warplens::trace {

std::string metadata_opening(const LaunchInfo& launch, Compat compat = Compat::kCurrent);
std::string metadata_middle(const KernelInfo& kernel, Compat compat = Compat::kCurrent);
std::string metadata_closing(const KernelInfo& kernel, const LaunchInfo& launch);

}  // namespace warplens::trace
