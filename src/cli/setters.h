// The common kinds of Option::set. Each keeps a reference to its target.
#pragma once

#include <cstdint>
#include <filesystem>

#include "cli/command.h"

namespace warplens::cli {

using Setter = decltype(Option::set);

Setter text_setter(std::string& text);
Setter list_appender(std::vector<std::string>& list);
Setter switch_setter(bool& is_on);
Setter count_setter(size_t& count, size_t low, size_t high);

/// These refuse an empty name: an unset shell variable must not pass for an option left out.
Setter path_setter(std::filesystem::path& path);
Setter file_name_setter(std::string& name);

/// These pass the value on if it names a file; a trace or "-"; or also a folder of traces.
Setter if_file(Setter then);
Setter if_trace(Setter then);
Setter if_trace_or_folder(Setter then);

/// Decimal digits only, so that "-1" is not a huge number and "010" is not octal.
Result<uint64_t> whole_number(const std::string& text, uint64_t low, uint64_t high);

template <typename Number>
Setter number_setter(Number& number, uint64_t low, uint64_t high) {
  return [=, &number](const std::string& text) -> Status {
    WL_ASSIGN(number, whole_number(text, low, high));
    return {};
  };
}

}  // namespace warplens::cli
