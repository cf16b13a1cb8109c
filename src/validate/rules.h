// What each type of record must hold, in every release of CUTracer and of warplens.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "trace/read/json.h"

namespace warplens::validate {

/// Adds a sentence to `problems` for each key that is missing, unknown or of the wrong shape.
void check_record(std::string_view type, trace::JsonObject record,
                  std::vector<std::string>& problems);

/// False for the lines that only describe the others.
bool is_data_type(std::string_view type);

}  // namespace warplens::validate
