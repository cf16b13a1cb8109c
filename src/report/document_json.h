// The JSON of json.h, with the keys that a document adds.
#pragma once

#include "report/document.h"

namespace warplens::report {

/// Each is one line, with no newline.
std::string document_json(const Document& document);
std::string reproduction_json(const Reproduction& reproduction);
std::string opinion_json(const Opinion& opinion);

}  // namespace warplens::report
