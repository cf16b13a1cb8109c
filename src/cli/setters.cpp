#include "cli/setters.h"

#include <fmt/core.h>

#include "support/text.h"
#include "trace/read/input.h"
#include "trace/settings_values.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

Status check_file(const std::string& name) {
  std::error_code absent;
  if (!fs::exists(name, absent)) return Error{"File does not exist: " + name};
  if (fs::is_directory(name, absent)) return Error{"File is actually a directory: " + name};
  return {};
}

Status check_trace_or_folder(const std::string& name) {
  if (std::error_code absent; name == trace::kStandardInput || fs::exists(name, absent)) return {};
  return Error{"Path does not exist: " + name};
}

/// CUTracer's CLP archives are folders.
Status check_trace(const std::string& name) {
  const bool need_not_be_file =
      name == trace::kStandardInput || fs::path(name).extension() == ".clp";
  return need_not_be_file ? check_trace_or_folder(name) : check_file(name);
}

Setter checked_by(Status (*check)(const std::string&), Setter then) {
  return [check, then = std::move(then)](const std::string& value) -> Status {
    WL_TRY(check(value));
    return then(value);
  };
}

}  // namespace

Setter text_setter(std::string& text) {
  return [&text](const std::string& value) {
    text = value;
    return Status();
  };
}

Setter path_setter(std::filesystem::path& path) {
  return [&path](const std::string& value) -> Status {
    if (value.empty()) return Error{"the name is empty"};
    path = value;
    return {};
  };
}

Setter switch_setter(bool& is_on) {
  return [&is_on](const std::string& value) {
    is_on = value == "1";
    return Status();
  };
}

Setter count_setter(size_t& count, size_t low, size_t high) {
  return [=, &count](const std::string& value) -> Status {
    WL_ASSIGN(count, trace::parse_number(value, low, high));
    return {};
  };
}

Setter list_appender(std::vector<std::string>& list) {
  return [&list](const std::string& value) {
    list.push_back(value);
    return Status();
  };
}

Setter file_name_setter(std::string& name) {
  return [&name](const std::string& value) -> Status {
    if (value.empty()) return Error{"the file's name is empty"};
    name = value;
    return {};
  };
}

Setter if_file(Setter then) { return checked_by(check_file, std::move(then)); }
Setter if_trace(Setter then) { return checked_by(check_trace, std::move(then)); }
Setter if_trace_or_folder(Setter then) {
  return checked_by(check_trace_or_folder, std::move(then));
}

Result<uint64_t> whole_number(const std::string& text, uint64_t low, uint64_t high) {
  const auto number = parse_unsigned(text);
  if (number && *number >= low && *number <= high) return *number;
  return Error{fmt::format("'{}' is not a whole number from {} to {}", text, low, high)};
}

}  // namespace warplens::cli
