#include "analysis/evidence.h"

namespace warplens::analysis {

SharedEvidence::SharedEvidence(Evidence evidence)
    : evidence_(std::make_shared<const Evidence>(std::move(evidence))) {}

bool SharedEvidence::operator==(const SharedEvidence& other) const {
  return evidence_ && other.evidence_ ? *evidence_ == *other.evidence_
                                      : evidence_ == other.evidence_;
}

}  // namespace warplens::analysis
