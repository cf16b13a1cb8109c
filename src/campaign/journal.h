// The verdicts of an unfinished campaign, in a file that only grows, so that a kill loses none.
// schemas/campaign_journal.schema.json describes its lines.
#pragma once

#include <map>

#include "campaign/trial_record.h"

namespace warplens::campaign {

struct JournalContent {
  std::string inputs;  ///< A digest. Empty if the text is no journal.
  uint64_t seed = 0;
  std::map<std::string, TrialRecord> records;  ///< By key.
};

/// Passes over damaged lines, whose trials then run again. Fails only for a later version.
Result<JournalContent> parse_journal(std::string_view text);

std::string journal_header(const std::string& inputs, uint64_t seed);
std::string journal_line(const std::string& key, const TrialRecord& record);

/// 32 hex digits.
std::string digest(std::string_view text);

}  // namespace warplens::campaign
