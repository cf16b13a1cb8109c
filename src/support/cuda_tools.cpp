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
  const char* in_triton;  ///< Tried last, as it is often the oldest.
  const char* search_path_variable;
};

constexpr std::array kToolUnderPrefix{"bin"};
constexpr std::array kToolUnderSitePackages{"nvidia/cu13/bin", "nvidia/cuda_nvdisasm/bin"};
constexpr Layout kToolLayout{kToolUnderPrefix, kToolUnderSitePackages, "triton/backends/nvidia/bin",
                             "PATH"};

constexpr std::array kCuptiUnderPrefix{"extras/CUPTI/lib64",
                                       "lib64",
                                       "lib",
                                       "targets/x86_64-linux/lib",
                                       "targets/sbsa-linux/lib",
                                       "lib/x86_64-linux-gnu",
                                       "lib/aarch64-linux-gnu"};
constexpr std::array kCuptiUnderSitePackages{"nvidia/cu13/lib", "nvidia/cuda_cupti/lib"};
constexpr Layout kCuptiLayout{kCuptiUnderPrefix, kCuptiUnderSitePackages,
                              "triton/backends/nvidia/lib/cupti", "LD_LIBRARY_PATH"};

constexpr std::string_view kSitePackagesUnderPrefix = "lib*/python3*/*-packages";
constexpr uint64_t kFirstDriverOfCuda13 = 580;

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
  // From a wheel, this code lies in warplens/bin or warplens/lib, beside NVIDIA's packages.
  if (const fs::path package = own_binary().parent_path().parent_path();
      package.filename() == "warplens") {
    add_once(folders, package.parent_path());
  }
  for (const fs::path& folder : listed_in("PYTHONPATH")) add_once(folders, folder);
  for (const fs::path& prefix : prefixes) add_matches(folders, prefix, kSitePackagesUnderPrefix);
  return folders;
}

void add_under(Paths& folders, const Paths& roots, std::span<const char* const> subfolders) {
  for (const fs::path& root : roots) {
    for (const char* subfolder : subfolders) add_once(folders, root / subfolder);
  }
}

Paths default_toolkits() {
  Paths toolkits;
  add_matches(toolkits, "/usr/local", "cuda");
  add_matches(toolkits, "/usr/local", "cuda-*");
  add_matches(toolkits, "/opt", "cuda");
  for (const fs::path& folder : ancestors(own_binary())) {
    add_matches(toolkits, folder, ".deps/cuda/nvidia/cu13");
  }
  add_once(toolkits, "/usr");
  return toolkits;
}

Paths search_folders(const Layout& layout) {
  Paths folders;
  Paths chosen;
  add_once(chosen, environment_value("CUDA_HOME"));
  add_once(chosen, environment_value("CUDA_PATH"));
  add_under(folders, chosen, layout.under_prefix);
  for (const fs::path& folder : listed_in(layout.search_path_variable)) add_once(folders, folder);

  Paths toolkits;
  add_prefixes_on_path(toolkits, {"nvcc"});
  add_under(folders, toolkits, layout.under_prefix);

  const Paths prefixes = environment_prefixes();
  const Paths packages = site_packages(prefixes);
  add_under(folders, packages, layout.under_site_packages);
  add_under(folders, prefixes, layout.under_prefix);
  add_under(folders, default_toolkits(), layout.under_prefix);
  add_under(folders, packages, {&layout.in_triton, 1});
  return folders;
}

/// The driver's file is named after its release, as libcuda.so.570.86.15. Asking the driver itself
/// would mean calling it from inside its own cuInit.
bool predates_cuda_13(const fs::path& driver) {
  const std::string name = resolved(driver).filename();
  const auto parts = split_list(name, '.');
  const uint64_t release = parts.size() > 3 ? parse_unsigned(parts[2]).value_or(0) : 0;
  return release >= 100 && release < kFirstDriverOfCuda13;  // WSL's is libcuda.so.1.1.
}

Result<fs::path> find_tool(const std::string& name, const std::string& variable,
                           const std::string& installation) {
  if (const fs::path chosen = environment_value(variable.c_str()); !chosen.empty()) {
    if (is_program(chosen)) return chosen;
    return Error{variable + " names " + chosen.native() + ", which is not a program",
                 "correct it, or unset it to have " + name + " searched for"};
  }
  for (const fs::path& folder : search_folders(kToolLayout)) {
    if (is_program(folder / name)) return folder / name;
  }
  return Error{name + " was not found", installation + ", or set " + variable + " to its path"};
}

}  // namespace

fs::path own_binary() {
  Dl_info info{};
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_binary), &info, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
  return resolved(object && object->l_name[0] != '\0' ? object->l_name : "/proc/self/exe");
}

Result<fs::path> find_nvdisasm() {
  return find_tool("nvdisasm", "WARPLENS_NVDISASM", "run `pip install nvidia-cuda-nvdisasm`");
}

Result<fs::path> find_cuda_gdb() {
  return find_tool("cuda-gdb", "WARPLENS_CUDA_GDB", "install the CUDA toolkit's cuda-gdb");
}

Result<fs::path> find_compute_sanitizer() {
  return find_tool("compute-sanitizer", "WARPLENS_COMPUTE_SANITIZER",
                   "install the CUDA toolkit's compute-sanitizer");
}

Paths cupti_candidates(const fs::path& driver) {
  if (const fs::path chosen = environment_value("WARPLENS_CUPTI"); !chosen.empty()) return {chosen};
  Paths candidates;
  bool driver_is_old = predates_cuda_13(driver);
  for (const fs::path& library : loaded_libraries()) {
    const std::string name = library.filename();
    if (name.starts_with("libcupti")) add_once(candidates, resolved(library));
    if (name.starts_with("libcuda.so") && predates_cuda_13(library)) driver_is_old = true;
  }
  // Only the driver's calls are watched, so the program's own CUDA version does not matter.
  std::array sonames{"libcupti.so.13", "libcupti.so.12"};
  if (driver_is_old) std::ranges::reverse(sonames);
  const Paths folders = cupti_folders();
  for (const char* soname : sonames) {
    candidates.emplace_back(soname);
    for (const fs::path& folder : folders) {
      std::error_code ignored;
      if (fs::exists(fs::symlink_status(folder / soname, ignored))) {
        add_once(candidates, resolved(folder) / soname);
      }
    }
  }
  return candidates;
}

Paths cupti_folders(const fs::path& root) {
  if (root.empty()) return search_folders(kCuptiLayout);
  Paths folders{root};
  add_under(folders, {root}, kCuptiUnderPrefix);
  Paths packages{root};
  add_matches(packages, root, kSitePackagesUnderPrefix);
  add_under(folders, packages, kCuptiUnderSitePackages);
  return folders;
}

Error cupti_conflict(const std::string& holder) {
  return {"another tool already uses CUPTI, which serves one at a time" +
              (holder.empty() ? holder : " (" + holder + ")"),
          "run without Nsight, compute-sanitizer, cuda-gdb or torch.profiler"};
}

}  // namespace warplens
