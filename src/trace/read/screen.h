// Finds, on several threads, the lines that a reader need not look at.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace warplens::trace {

/// Whether a line can be left out. It is called on any thread.
using LineTest = std::function<bool(std::string_view line)>;

/// Neighbouring lines, with their line ends.
struct LineRun {
  const char* begin = nullptr;
  size_t bytes = 0;
  size_t lines = 0;
};

/// How much text is best screened at a time.
size_t screening_bytes();

/// The runs of unwanted lines, in order. An unfinished last line is always wanted.
std::vector<LineRun> find_unwanted(std::string_view text, const LineTest& unwanted);

}  // namespace warplens::trace
