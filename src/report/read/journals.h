// The folder in which the processes of one `warplens check` keep their journals.
#pragma once

#include <filesystem>

#include "report/collector.h"
#include "support/result.h"

namespace warplens::report {

/// Readies an empty folder.
Status prepare_journals(const std::filesystem::path& folder);

/// Whatever cannot be read is added as unchecked.
void read_journals(const std::filesystem::path& folder, Collector& collector);

/// A run in which nothing was checked is not clean. `subject` is what ran, as in "the command".
void note_if_idle(Collector& collector, const std::string& subject);

}  // namespace warplens::report
