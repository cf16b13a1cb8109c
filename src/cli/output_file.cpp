#include "cli/output_file.h"

#include <unistd.h>

#include <filesystem>

#include "support/file_descriptor.h"
#include "support/files.h"
#include "trace/manifest.h"
#include "trace/read/input.h"
#include "trace/read/summary.h"

namespace warplens::cli {

namespace fs = std::filesystem;

Status check_not_an_input(const std::string& output, std::span<const std::string> inputs) {
  std::error_code absent;
  if (!fs::is_regular_file(output, absent)) return {};
  for (const std::string& input : inputs) {
    const auto files = trace::find_traces(input == trace::kStandardInput ? "/dev/stdin" : input);
    if (!files.ok()) continue;
    for (const fs::path& file : *files) {
      if (fs::equivalent(file, output, absent) ||
          fs::equivalent(trace::manifest_path(file), output, absent)) {
        return Error{"writing " + output + " would overwrite an input", "choose another name"};
      }
    }
  }
  return {};
}

Status check_writable(const std::string& output) {
  const fs::path folder = fs::absolute(output).parent_path();
  std::error_code error;
  if (fs::is_directory(output, error) || output.ends_with('/')) {
    return Error{"cannot write " + output + ": it is a folder", "name a file in it"};
  }
  fs::create_directories(folder, error);
  if (error) return Error{"cannot write " + output + ": " + error.message()};
  // An ordinary file is replaced through a neighbour, so it is the folder that counts.
  const bool in_place =
      fs::exists(output, error) && !fs::is_regular_file(fs::symlink_status(output, error));
  if (::access(in_place ? output.c_str() : folder.c_str(), W_OK) != 0) {
    return file_error("write", output);
  }
  if (in_place) return {};
  // Permissions do not tell of a file system that takes no new files.
  std::string probe = folder / ".warplens-XXXXXX";
  const FileDescriptor file(::mkstemp(probe.data()));
  if (!file.valid()) return file_error("write", output);
  ::unlink(probe.c_str());
  return {};
}

}  // namespace warplens::cli
