// Reads what evidence_json.h writes.
#pragma once

#include "analysis/evidence.h"
#include "report/read/fields.h"

namespace warplens::report {

analysis::SourceFrame frame_from(const Fields& fields);
analysis::CodePlace place_from(const Fields& fields);
analysis::CtaIndex cta_from(const Fields& fields);

/// Refuses an index that leads nowhere, so that whoever draws it need not check.
analysis::Evidence evidence_from(const Fields& fields, size_t sides);

}  // namespace warplens::report
