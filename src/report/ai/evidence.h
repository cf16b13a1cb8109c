// What a model is shown.
#pragma once

#include <span>

#include "report/document.h"

namespace warplens::report::ai {

/// At most `budget` bytes on `findings`, which are in order of relevance. It says what is left out.
/// `debugger` is lines on registers and operands, which a document does not keep.
std::string evidence_text(const Document& document, std::span<const Finding* const> findings,
                          std::string_view debugger, size_t budget);

}  // namespace warplens::report::ai
