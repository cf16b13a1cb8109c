#pragma once

#include "report/document.h"

namespace warplens::report {

/// One page that needs no other file and no network.
std::string document_html(const Document& document);

}  // namespace warplens::report
