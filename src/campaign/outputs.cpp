#include "campaign/outputs.h"

#include <fmt/core.h>

#include "campaign/session.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

fs::path free_name_beside(const fs::path& file) {
  for (size_t number = 1;; ++number) {
    fs::path name = file;
    name.replace_extension(fmt::format(".earlier-{}{}", number, file.extension().native()));
    if (std::error_code absent; !fs::exists(fs::symlink_status(name, absent))) return name;
  }
}

}  // namespace

Result<Outputs> prepare_outputs(const fs::path& folder, Outputs chosen, const Outputs& usual,
                                std::span<const std::string> inputs) {
  std::vector<fs::path> files;
  for (const auto file : {&Outputs::config, &Outputs::report, &Outputs::log}) {
    if ((chosen.*file).empty()) chosen.*file = (folder / usual.*file).lexically_normal();
    files.push_back(chosen.*file);
  }
  WL_TRY(check_distinct(files));
  for (const std::string& input : inputs)
    WL_TRY(check_distinct({chosen.config, chosen.report, chosen.log, input}));
  for (const fs::path& file : files) WL_TRY(prepare_output(file));
  return chosen;
}

void set_aside_earlier_config(const fs::path& config, const Listener& listener) {
  std::error_code error;
  // An empty one is a placeholder, as from mktemp.
  if (!fs::is_regular_file(config, error) || fs::is_empty(config, error)) return;
  const fs::path kept = free_name_beside(config);
  const bool is_link = fs::is_symlink(config, error);  // As /dev/stdout is, which must stay.
  if (!is_link) fs::rename(config, kept, error);
  listener.warn(fmt::format("{} is not from this run{}", config.native(),
                            is_link || error ? "" : ", and is now " + kept.native()));
}

}  // namespace warplens::campaign
