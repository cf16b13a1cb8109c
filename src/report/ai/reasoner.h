// What a model is asked about each class of bug.
#pragma once

#include "report/ai/client.h"
#include "report/ai/evidence.h"

namespace warplens::report::ai {

class Reasoner {
 public:
  virtual ~Reasoner() = default;

  /// None if the document has no error or warning of its class.
  std::optional<Prompt> prompt(const Document& document, std::string_view debugger,
                               size_t budget_bytes) const;

 protected:
  /// What to know about the class, and what to answer.
  virtual std::string task() const = 0;
  /// Its findings, the most relevant first.
  virtual std::vector<const Finding*> select(const Report& report) const = 0;
};

/// The deadlock reasoner, the data race reasoner, or the unified one if both were sought or found.
const Reasoner& reasoner_for(const Document& document);

}  // namespace warplens::report::ai
