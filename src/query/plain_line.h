// Nearly every line of a trace is flat, compact ASCII, and most of its bytes are lists of numbers
// that a query never looks into. Checking their syntax costs far less than parsing them.
#pragma once

#include <string_view>
#include <vector>

#include "query/record.h"

namespace warplens::query {

/// Splits a line that is certainly valid JSON in Record's form. False says nothing about the line:
/// a real parser must decide. `line` is followed by LineSource::kPadding readable bytes.
bool split_plain_line(std::string_view line, Record& record);

using LineSplitter = bool (*)(std::string_view line, Record& record);

/// The forms of split_plain_line that this processor can run, the fastest last.
std::vector<LineSplitter> usable_splitters();

}  // namespace warplens::query
