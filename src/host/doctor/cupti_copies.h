// Every CUPTI that the runtime's search reaches, and what can be told of it without calling it.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::doctor {

struct Copy {
  std::filesystem::path path;
  std::string soname;
  std::set<std::string> api;
  std::filesystem::path header;  ///< The cupti.h of the same installation; may be empty.
  uint64_t header_version = 0;   ///< CUPTI_API_VERSION; 0 if unknown.
  std::string load_error;        ///< Empty if it loads.
  std::string refusal;           ///< Why it did not subscribe, if it was asked to.
  bool runtime_finds_it = true;
};

/// What --binary asks of the loader.
struct Needs {
  std::filesystem::path binary;
  std::string soname;                           ///< Empty if it does not link with CUPTI.
  std::vector<std::filesystem::path> run_path;  ///< What the loader tries first for it.

  bool accepts(const Copy& copy) const { return soname.empty() || soname == copy.soname; }
};

struct Survey {
  std::vector<Copy> copies;      ///< Best first.
  std::filesystem::path header;  ///< The first cupti.h, if there is no copy.
  std::filesystem::path chosen;  ///< What --cupti or WARPLENS_CUPTI confined the search to.
};

Result<Needs> needs_of(const std::filesystem::path& binary);

/// `chosen` is a file, an installation or empty. `driver` is libcuda's file, if it is known.
Survey survey_cupti(const std::filesystem::path& chosen, const Needs& needs,
                    const std::filesystem::path& driver);

Copy inspect_copy(const std::filesystem::path& path);

/// The file that the loader gives for `soname`, or its message.
Result<std::filesystem::path> loaders_choice(const std::string& soname);

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b);

/// CUDA's major in a name such as libcupti.so.12; 0 if it has none, or a release such as 2026.1.0.
uint64_t major_in_name(const std::string& name);

/// The CUDA release of a CUPTI_API_VERSION, as the driver counts: 12080 for 12.8. 0 before CUDA 11.
uint64_t cuda_version_of(uint64_t api_version);

}  // namespace warplens::doctor
