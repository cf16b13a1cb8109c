// Holds the places that a model names against those that it was shown.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warplens::report::ai {

/// The pcs, addresses and source lines of `reply` that `evidence` lacks, each once and in order:
/// as "pc 0x120", "0x400", "gemm.cu:40" or "line 40".
std::vector<std::string> unfounded_citations(std::string_view reply, std::string_view evidence);

}  // namespace warplens::report::ai
