#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "support/file_descriptor.h"
#include "support/result.h"

namespace warplens::trace {

/// The path that stands for standard input.
inline constexpr std::string_view kStandardInput = "-";

/// A file or pipe that is read once, from front to back.
class Input {
 public:
  /// `name` is what path() gives, for messages and for finding the files that lie beside it.
  static Result<Input> open(const std::filesystem::path& path, const std::filesystem::path& name);

  /// The unread bytes at hand: at least `wanted`, unless the file ends first. They stay valid until
  /// the next peek.
  Result<std::string_view> peek(size_t wanted);
  void skip(size_t bytes);

  /// Takes some bytes with no copy in between; none only at the end.
  Result<size_t> read(std::span<char> out);

  const std::filesystem::path& path() const { return path_; }
  uint64_t offset() const { return offset_; }

  /// How much has been read, from 0 to 1; negative for a pipe.
  double fraction() const;

 private:
  Result<size_t> read_file(std::span<char> out);

  std::filesystem::path path_;
  FileDescriptor file_;
  uint64_t file_size_ = 0;
  uint64_t offset_ = 0;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool at_end_ = false;
};

}  // namespace warplens::trace
