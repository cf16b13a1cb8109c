#include "host/doctor/cupti_copies.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "host/doctor/child.h"
#include "host/doctor/elf_links.h"
#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::doctor {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::string_view kLibraryName = "libcupti.so";
constexpr uint64_t kLargestHeader = 1 << 20;

/// A dangling link counts.
bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

fs::path real_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(folder, ignored), ignored);
}

fs::path header_beside(const fs::path& library_folder) {
  const fs::path folder = real_folder(library_folder);
  fs::path prefix = folder.parent_path();
  if (folder.native().ends_with("-linux-gnu")) prefix = prefix.parent_path();
  for (const char* include :
       {"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include"}) {
    if (is_present(prefix / include / "cupti.h")) return prefix / include / "cupti.h";
  }
  return {};
}

uint64_t version_in(const fs::path& header) {
  const Result<Bytes> content = read_file(header.parent_path() / "cupti_version.h", kLargestHeader);
  if (!content.ok()) return 0;
  constexpr std::string_view kDefinition = "#define CUPTI_API_VERSION ";
  for (const std::string_view line : split_list(text_of(*content), '\n')) {
    if (!line.starts_with(kDefinition)) continue;
    const std::string_view value = trim_spaces(line.substr(kDefinition.size()));
    return parse_unsigned(value.substr(0, value.find_first_not_of("0123456789"))).value_or(0);
  }
  return 0;
}

/// Sonames first, the highest major first.
Paths libraries_in(const fs::path& folder) {
  Paths found;
  std::error_code error;
  for (fs::directory_iterator entry(real_folder(folder), error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name == kLibraryName || name.starts_with("libcupti.so.")) found.push_back(entry->path());
  }
  std::ranges::sort(found, std::greater(), [](const fs::path& path) {
    return std::pair(major_in_name(path.filename()), path.native());
  });
  return found;
}

std::string why_unloadable(const fs::path& path, const Result<ElfLinks>& links) {
  std::error_code ignored;
  if (fs::is_symlink(path, ignored) && !fs::exists(path, ignored)) {
    return fmt::format("a dangling link to {}", fs::read_symlink(path, ignored).native());
  }
  if (!links.ok()) return links.error().what;
  if (!links->is_native) {
    return fmt::format("built for another architecture (ELF machine {})", links->machine);
  }
  const auto load = [&](const Teller& teller) -> Status {
    WL_ASSIGN(void* library, load_library(teller, path));
    for (const char* name : {"cuptiGetVersion", "cuptiSubscribe", "cuptiEnableCallback"}) {
      if (!::dlsym(library, name)) return Error{fmt::format("it has no symbol {}", name)};
    }
    return {};
  };
  return ask_child(load).failure();
}

void add_copy(Survey& survey, fs::path path, bool runtime_finds_it) {
  if (!path.has_parent_path()) {
    const Result<fs::path> found = loaders_choice(path);
    if (!found.ok()) return;
    path = *found;
  }
  if (!is_present(path)) return;
  path = real_folder(path.parent_path()) / path.filename();
  for (Copy& copy : survey.copies) {
    if (copy.path != path && !is_same_file(copy.path, path)) continue;
    copy.runtime_finds_it = copy.runtime_finds_it || runtime_finds_it;
    return;
  }
  survey.copies.push_back(inspect_copy(path));
  survey.copies.back().runtime_finds_it = runtime_finds_it;
}

fs::path with_origin(std::string entry, const fs::path& binary) {
  std::error_code ignored;
  const std::string origin = fs::canonical(binary, ignored).parent_path();
  for (const std::string_view token : {"${ORIGIN}", "$ORIGIN"}) {
    if (entry.starts_with(token)) return origin + entry.substr(token.size());
  }
  return entry;
}

}  // namespace

Result<Needs> needs_of(const fs::path& binary) {
  Needs needs{.binary = binary};
  if (binary.empty()) return needs;
  const Result<ElfLinks> links = read_elf_links(binary);
  if (!links.ok()) {
    return Error{fmt::format("{}: {}", binary.native(), links.error().what),
                 "--binary takes the path of a program or a shared library"};
  }
  for (const std::string& name : links->needed) {
    if (name.starts_with("libcupti")) needs.soname = name;
  }
  if (links->yields_to_library_path && !needs.soname.empty()) {
    for (const std::string_view entry : split_list(environment_value("LD_LIBRARY_PATH"), ':'))
      needs.run_path.emplace_back(entry);
  }
  for (const std::string_view entry : split_list(links->run_path, ':')) {
    needs.run_path.push_back(with_origin(std::string(entry), binary));
  }
  return needs;
}

Survey survey_cupti(const fs::path& chosen, const Needs& needs, const fs::path& driver) {
  Survey survey{.chosen = chosen.empty() ? fs::path(environment_value("WARPLENS_CUPTI")) : chosen};
  std::error_code ignored;
  Paths folders;
  if (survey.chosen.empty()) {
    if (!needs.soname.empty()) {
      for (const fs::path& folder : needs.run_path) add_copy(survey, folder / needs.soname, false);
      add_copy(survey, needs.soname, false);
    }
    for (const fs::path& candidate : cupti_candidates(driver)) add_copy(survey, candidate, true);
    folders = cupti_folders();
  } else if (fs::is_directory(chosen, ignored)) {
    folders = cupti_folders(chosen);
  } else {
    add_copy(survey, chosen.empty() ? survey.chosen : fs::absolute(chosen, ignored), true);
    if (survey.copies.empty()) survey.header = header_beside(survey.chosen.parent_path());
  }
  for (const fs::path& folder : folders) {
    for (const fs::path& library : libraries_in(folder)) add_copy(survey, library, !chosen.empty());
    // The parent of the chosen folder is another installation, unless a lib folder was chosen.
    const bool is_root =
        folder == chosen && !real_folder(folder).filename().native().starts_with("lib");
    if (survey.header.empty() && !is_root) survey.header = header_beside(folder);
  }
  return survey;
}

Copy inspect_copy(const fs::path& path) {
  Copy copy{.path = path, .header = header_beside(path.parent_path())};
  if (!copy.header.empty()) copy.header_version = version_in(copy.header);
  const Result<ElfLinks> links = read_elf_links(path);
  if (links.ok()) {
    copy.soname = links->soname;
    copy.api = links->cupti_api;
  }
  copy.load_error = why_unloadable(path, links);
  return copy;
}

Result<fs::path> loaders_choice(const std::string& soname) {
  const Answer answer = ask_child([&](const Teller& teller) -> Status {
    WL_ASSIGN(void* library, load_library(teller, soname));
    teller.tell("file", file_of(library));
    return {};
  });
  if (!answer.failure().empty()) return Error{answer.failure()};
  return fs::path(answer.text("file"));
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

uint64_t major_in_name(const std::string& name) {
  const auto parts = split_list(name, '.');
  const auto so = std::ranges::find(parts, "so");
  const uint64_t number = parts.end() - so > 1 ? parse_unsigned(so[1]).value_or(0) : 0;
  return number < 1000 ? number : 0;
}

uint64_t cuda_version_of(uint64_t api_version) {
  if (api_version >= 130000) return api_version / 10000 * 1000 + api_version / 100 % 100 * 10;
  // From the list in cupti_version.h.
  constexpr uint64_t kFirst = 13;
  constexpr std::array<uint64_t, 16> kReleases{11000, 11010, 11020, 11050, 11060, 11080,
                                               12000, 12020, 12030, 12040, 12050, 12060,
                                               12070, 12080, 12090, 12090};
  if (api_version < kFirst) return 0;
  return kReleases[std::min<uint64_t>(api_version - kFirst, kReleases.size() - 1)];
}

}  // namespace warplens::doctor
