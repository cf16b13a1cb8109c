// A Member's value in the forms that a query prints.
#pragma once

#include <string>
#include <string_view>

namespace warplens::query {

/// For a table or CSV: strings bare, null empty, and lists as CUTracer spaces them.
void append_cell(std::string_view json, std::string& out);

/// A cell as a CSV field that no spreadsheet takes for a formula.
void append_csv_field(std::string_view json, std::string& out);

/// Whether a spreadsheet would evaluate a cell that starts like this.
bool starts_formula(std::string_view text);

bool is_number(std::string_view json);

/// Spread over lines, two spaces a level, for a value that stands at `depth`.
void append_indented(std::string_view json, size_t depth, std::string& out);
std::string indented(std::string_view json);
void append_line_break(size_t depth, std::string& out);

std::string to_upper_ascii(std::string text);

/// Replaces the control characters that a terminal would obey. Returns the number of characters.
size_t make_printable(std::string& text);

}  // namespace warplens::query
