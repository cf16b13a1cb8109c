// The parts of a finding's JSON that say where it is and what can be drawn of it.
#pragma once

#include "analysis/evidence.h"

namespace warplens::report {

/// Without braces, so that a side can add its own.
std::string place_keys(const analysis::CodePlace& place);
std::string place_json(const analysis::CodePlace& place);

std::string evidence_json(const analysis::Evidence& evidence);

}  // namespace warplens::report
