#include "trace/clp.h"

#include <fmt/format.h>
#include <unistd.h>

#include "support/process.h"
#include "support/text.h"
#include "trace/manifest.h"

namespace warplens::trace {

namespace fs = std::filesystem;

Result<fs::path> find_clp() {
  for (const std::string_view folder : split_list(environment_value("PATH"), ':')) {
    const fs::path tool = fs::path(folder) / "clp-s";
    std::error_code ignored;
    if (fs::is_regular_file(tool, ignored) && ::access(tool.c_str(), X_OK) == 0) return tool;
  }
  return Error{"the clp format needs clp-s, which is not on PATH",
               "install CLP's core tools, or choose zstd or wlt"};
}

fs::path clp_staging_path(const fs::path& archive) {
  fs::path path = fs::path(archive).replace_extension(".ndjson");
  std::error_code ignored;
  for (int copy = 1; path == archive || fs::exists(fs::symlink_status(path, ignored)); ++copy) {
    path = fs::path(archive).replace_extension(fmt::format(".{}.ndjson", copy));
  }
  return path;
}

Status archive_as_clp(const fs::path& lines, const fs::path& archive) {
  WL_ASSIGN(const fs::path tool, find_clp());
  std::error_code ignored;
  // clp-s makes a folder of this name and puts the archive inside it.
  const fs::path folder = lines.native() + ".archive";
  WL_ASSIGN(const ProcessOutput run, run_tool({tool, "c", "--single-file-archive", folder, lines}));
  std::vector<fs::path> made;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) made.push_back(entry.path());
  std::string problem;
  if (run.status != 0) {
    problem = fmt::format("status {}: {}", run.status, trim_spaces(run.err + run.out));
  } else {
    std::error_code failure;
    fs::rename(made.size() == 1 ? made[0] : folder, archive, failure);
    if (failure) problem = failure.message();
  }
  fs::remove_all(folder, ignored);
  if (!problem.empty()) {
    return Error{fmt::format("clp-s did not make {}: {}", archive.native(), problem),
                 "the records are in " + lines.native()};
  }
  fs::rename(manifest_path(lines), manifest_path(archive), ignored);
  fs::remove(lines, ignored);
  return {};
}

}  // namespace warplens::trace
