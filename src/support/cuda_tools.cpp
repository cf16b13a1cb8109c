#include "support/cuda_tools.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "support/text.h"

namespace warplens {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Where one of NVIDIA's files may lie, relative to each kind of installation.
struct Layout {
  std::span<const char* const> under_prefix;  ///< A toolkit, or a conda or system prefix.
  std::span<const char* const> under_site_packages;
  const char* search_path_variable;
};

constexpr std::array kToolUnderPrefix{"bin"};
constexpr std::array kToolUnderSitePackages{"nvidia/cu13/bin", "nvidia/cuda_nvdisasm/bin",
                                            "triton/backends/nvidia/bin"};
constexpr std::array kCuptiUnderPrefix{"extras/CUPTI/lib64", "lib64", "lib",
                                       "targets/x86_64-linux/lib", "targets/sbsa-linux/lib"};
constexpr std::array kCuptiUnderSitePackages{"nvidia/cu13/lib", "nvidia/cuda_cupti/lib",
                                             "triton/backends/nvidia/lib/cupti"};
constexpr std::array kCuptiSonames{"libcupti.so.13", "libcupti.so.12"};

void add_once(Paths& paths, const fs::path& path) {
  if (!path.empty() && std::ranges::find(paths, path) == paths.end()) paths.push_back(path);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_program(const fs::path& path) { return is_file(path) && ::access(path.c_str(), X_OK) == 0; }

fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

/// Adds what matches `pattern` under `folder`, the highest version first.
void add_matches(Paths& paths, const fs::path& folder, std::string_view pattern) {
  std::string escaped;
  for (const char c : folder.native()) {
    if (c == '*' || c == '?' || c == '[' || c == '\\') escaped += '\\';
    escaped += c;
  }
  glob_t found{};
  if (::glob((fs::path(escaped) / pattern).c_str(), 0, nullptr, &found) == 0) {
    for (size_t i = found.gl_pathc; i-- > 0;) add_once(paths, found.gl_pathv[i]);
  }
  ::globfree(&found);
}

Paths listed_in(const char* variable) {
  const auto entries = split_list(environment_value(variable), ':');
  return {entries.begin(), entries.end()};
}

Paths loaded_libraries() {
  Paths libraries;
  ::dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* found) {
        if (info->dlpi_name && info->dlpi_name[0] == '/') {
          static_cast<Paths*>(found)->push_back(fs::path(info->dlpi_name).lexically_normal());
        }
        return 0;
      },
      &libraries);
  return libraries;
}

/// The program or library that holds this code.
fs::path own_binary() {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
  return resolved(object && object->l_name[0] != '\0' ? object->l_name : "/proc/self/exe");
}

Paths ancestors(const fs::path& path) {
  Paths folders;
  for (fs::path folder = path.parent_path(); folder.has_relative_path();) {
    folders.push_back(folder);
    folder = folder.parent_path();
  }
  return folders;
}

/// Folders whose bin/ holds one of `programs`, going by PATH.
void add_prefixes_on_path(Paths& prefixes, std::initializer_list<const char*> programs) {
  for (const fs::path& folder : listed_in("PATH")) {
    for (const char* program : programs) {
      if (is_program(folder / program)) add_once(prefixes, (folder / "..").lexically_normal());
    }
  }
}

Paths environment_prefixes() {
  Paths prefixes;
  add_once(prefixes, environment_value("VIRTUAL_ENV"));
  add_once(prefixes, environment_value("CONDA_PREFIX"));
  add_once(prefixes, resolved("/proc/self/exe").parent_path().parent_path());
  add_prefixes_on_path(prefixes, {"python3", "python"});
  if (const fs::path home = environment_value("HOME"); !home.empty()) {
    add_once(prefixes, home / ".local");
  }
  add_once(prefixes, "/usr/local");
  return prefixes;
}

Paths site_packages(const Paths& prefixes) {
  Paths folders;
  // A virtual environment that was never activated shows only in what the process has loaded.
  for (const fs::path& library : loaded_libraries()) {
    for (const fs::path& folder : ancestors(library)) {
      const fs::path name = folder.filename();
      if (name == "site-packages" || name == "dist-packages") add_once(folders, folder);
      if (name == "nvidia" || name == "torch") add_once(folders, folder.parent_path());
    }
  }
  for (const fs::path& folder : listed_in("PYTHONPATH")) add_once(folders, folder);
  for (const fs::path& prefix : prefixes) add_matches(folders, prefix, "lib*/python3*/*-packages");
  return folders;
}

Paths search_folders(const Layout& layout) {
  Paths folders;
  const auto add_under = [&](const Paths& roots, std::span<const char* const> subfolders) {
    for (const char* subfolder : subfolders) {
      for (const fs::path& root : roots) add_once(folders, root / subfolder);
    }
  };
  Paths chosen;
  add_once(chosen, environment_value("CUDA_HOME"));
  add_once(chosen, environment_value("CUDA_PATH"));
  add_under(chosen, layout.under_prefix);
  for (const fs::path& folder : listed_in(layout.search_path_variable)) add_once(folders, folder);

  Paths toolkits;
  add_prefixes_on_path(toolkits, {"nvcc"});
  add_matches(toolkits, "/usr/local", "cuda");
  add_matches(toolkits, "/usr/local", "cuda-*");
  add_matches(toolkits, "/opt", "cuda");
  for (const fs::path& folder : ancestors(own_binary())) {
    add_matches(toolkits, folder, ".deps/cuda/nvidia/cu13");
  }
  add_under(toolkits, layout.under_prefix);

  const Paths prefixes = environment_prefixes();
  add_under(prefixes, layout.under_prefix);
  add_under(site_packages(prefixes), layout.under_site_packages);
  return folders;
}

Result<fs::path> find_tool(const std::string& name, const std::string& variable,
                           const std::string& installation) {
  if (const fs::path chosen = environment_value(variable.c_str()); !chosen.empty()) {
    if (is_program(chosen)) return chosen;
    return Error{variable + " names " + chosen.native() + ", which is not a program",
                 "correct it, or unset it to have " + name + " searched for"};
  }
  for (const fs::path& folder :
       search_folders({kToolUnderPrefix, kToolUnderSitePackages, "PATH"})) {
    if (is_program(folder / name)) return folder / name;
  }
  return Error{name + " was not found", installation + ", or set " + variable + " to its path"};
}

}  // namespace

Result<fs::path> find_nvdisasm() {
  return find_tool("nvdisasm", "WARPLENS_NVDISASM", "run `pip install nvidia-cuda-nvdisasm`");
}

Result<fs::path> find_cuda_gdb() {
  return find_tool("cuda-gdb", "WARPLENS_CUDA_GDB", "install the CUDA toolkit's cuda-gdb");
}

Paths cupti_candidates() {
  if (const fs::path chosen = environment_value("WARPLENS_CUPTI"); !chosen.empty()) return {chosen};
  Paths candidates;
  for (const fs::path& library : loaded_libraries()) {
    if (library.filename().native().starts_with("libcupti")) {
      add_once(candidates, resolved(library));
    }
  }
  const Paths folders =
      search_folders({kCuptiUnderPrefix, kCuptiUnderSitePackages, "LD_LIBRARY_PATH"});
  for (const char* soname : kCuptiSonames) {
    for (const fs::path& folder : folders) {
      if (is_file(folder / soname)) add_once(candidates, resolved(folder / soname));
    }
  }
  candidates.insert(candidates.end(), kCuptiSonames.begin(), kCuptiSonames.end());
  return candidates;
}

}  // namespace warplens
