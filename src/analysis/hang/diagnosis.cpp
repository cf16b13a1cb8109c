#include "analysis/hang/diagnosis.h"

namespace warplens::analysis::hang {

Diagnosis diagnose(const Snapshot&) { return {}; }

}  // namespace warplens::analysis::hang
