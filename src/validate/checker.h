#pragma once

#include <memory>

#include "trace/read/trace_lines.h"
#include "validate/validate.h"

namespace warplens::validate {

/// Checks the lines of one syntax, and counts their records in the verdict.
class Checker {
 public:
  virtual ~Checker() = default;

  /// Adds what is wrong with the line to `problems`. An error is a limit, and ends the check.
  virtual Status check(const trace::TraceLines::Line& line, std::vector<std::string>& problems) = 0;
  virtual void finish() {}
};

inline constexpr std::string_view kCutLine = "the file ends inside this line";

std::unique_ptr<Checker> make_json_checker(Verdict& verdict, Contents* contents);
std::unique_ptr<Checker> make_text_checker(Verdict& verdict, Contents* contents);

}  // namespace warplens::validate
