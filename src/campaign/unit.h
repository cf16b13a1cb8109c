// CUTracer's files for `diagnose`: the unit that goes in, and the session that comes out.
#pragma once

#include "campaign/diagnose.h"

namespace warplens::campaign {

struct Unit {
  std::string id;
  std::vector<std::string> argv;
  std::string cwd;
  std::string kernel;
  Variables environment;
  std::vector<std::string> oracle;  ///< Exits with 0 when it has seen the race. May be empty.
  std::set<int> not_interesting{1};
};

Result<Unit> parse_unit(std::string_view json);
Result<Unit> read_unit(const std::filesystem::path& path);

std::string session_json(const Unit& unit, const Result<Diagnosis>& diagnosis,
                         const std::string& toolchain_version);

}  // namespace warplens::campaign
