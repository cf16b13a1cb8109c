// For tests only.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace warplens {

/// A fresh folder that is removed with its content.
class TempFolder {
 public:
  TempFolder() {
    std::string name = testing::TempDir() + "warplens-XXXXXX";
    ensure(::mkdtemp(name.data()) != nullptr, "a temporary folder can be made");
    path_ = std::filesystem::canonical(name);
  }
  TempFolder(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Sets a variable, or unsets it for a null value, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* previous = std::getenv(name)) previous_ = previous;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(previous_ ? previous_->c_str() : nullptr); }

 private:
  void set(const char* value) const { value ? ::setenv(name_, value, 1) : ::unsetenv(name_); }

  const char* name_;
  std::optional<std::string> previous_;
};

/// Fails the test with the error's own message.
inline void must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error().message());
}

template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message());
  return *std::move(result);
}

/// The message of a Status or Result, or "no error".
template <typename Outcome>
std::string error_of(const Outcome& outcome) {
  return outcome.ok() ? "no error" : outcome.error().message();
}

inline std::string file_text(const std::filesystem::path& path) {
  return std::string(text_of(must(read_file(path, UINT32_MAX))));
}

inline std::filesystem::path put_file(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  must(replace_file_without_flush(path, bytes_of(text)));
  return path;
}

}  // namespace warplens
