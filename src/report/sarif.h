// A report as SARIF 2.1.0, for code scanning and editors.
#pragma once

#include <filesystem>

#include "report/document.h"

namespace warplens::report {

/// One line. Files under `root`, which is absolute, are named relative to it.
std::string document_sarif(const Document& document, const std::filesystem::path& root);

/// The top of the git checkout that holds the current folder, or else that folder.
std::filesystem::path checkout_root();

}  // namespace warplens::report
