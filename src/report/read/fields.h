// Typed access to parsed JSON, for the readers in this folder.
#pragma once

#include <simdjson.h>

#include <functional>
#include <limits>

#include "report/report.h"
#include "support/result.h"

namespace warplens::report {

/// A value and the path that leads to it. Use it only inside with_fields(), which turns a missing
/// key or a wrong type into an error that names the path.
class Fields {
 public:
  Fields(simdjson::dom::element value, std::string path) : value_(value), path_(std::move(path)) {}

  /// A null counts as absent.
  bool has(std::string_view key) const;
  Fields operator[](std::string_view key) const;
  std::vector<Fields> items() const;
  std::string text() const;
  bool boolean() const;
  /// The value itself, on one line.
  std::string json() const;

  /// Also from a string such as "0x10".
  template <typename Number>
  Number number() const {
    return static_cast<Number>(number_up_to(std::numeric_limits<Number>::max()));
  }

  /// These leave `target` as it is when the key is absent.
  void get(std::string_view key, std::string& target) const {
    if (has(key)) target = (*this)[key].text();
  }
  template <typename Number>
  void get(std::string_view key, Number& target) const {
    if (has(key)) target = (*this)[key].number<Number>();
  }

  std::vector<Fields> items_of(std::string_view key) const {
    return has(key) ? (*this)[key].items() : std::vector<Fields>();
  }

  [[noreturn]] void refuse(std::string_view complaint) const;

 private:
  uint64_t number_up_to(uint64_t most) const;

  simdjson::dom::element value_;
  std::string path_;
};

Status with_fields(simdjson::dom::parser& parser, std::string_view json,
                   const std::function<void(const Fields&)>& read);

Finding finding_from(const Fields& fields);
Report report_from(const Fields& root);

}  // namespace warplens::report
