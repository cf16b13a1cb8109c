#include "host/doctor/cupti_checks.h"

#include <fmt/core.h>

#include <algorithm>

namespace warplens::doctor {
namespace {

namespace fs = std::filesystem;

std::string installation_of(uint64_t major) {
  const char* wheels = major == 13   ? "nvidia-cuda-cupti"
                       : major == 12 ? "nvidia-cuda-cupti-cu12"
                       : major == 11 ? "nvidia-cuda-cupti-cu11"
                                     : "nvidia-cuda-cupti or nvidia-cuda-cupti-cu12";
  const std::string number = major == 0 ? "X" : std::to_string(major);
  return fmt::format("install CUPTI{} (apt: cuda-cupti-{}-Y, pip: {}, conda: cuda-cupti)",
                     major == 0 ? "" : fmt::format(" {}", major), number, wheels);
}

void report_absence(const Survey& survey, const Needs& needs, Report& report) {
  std::string evidence = survey.chosen.empty()
                             ? "no libcupti on the loader's path, in a toolkit or in an environment"
                             : fmt::format("no libcupti at {}", survey.chosen.native());
  if (!needs.soname.empty()) {
    evidence += fmt::format("; {} needs {}", needs.binary.native(), needs.soname);
  }
  const std::string remedy =
      installation_of(major_in_name(needs.soname)) + ", in the final stage of an image too";
  if (survey.header.empty()) {
    report.fail(Check::kMissing, {evidence, remedy});
  } else {
    report.fail(
        Check::kHeaderOnly,
        {fmt::format("{} exists, but there is {}", survey.header.native(), evidence), remedy});
  }
}

/// A broken copy is only a warning where the search goes on to one that serves.
void check_loading(const Survey& survey, const Copy* used, const Needs& needs, Report& report) {
  const bool is_served = used && needs.accepts(*used);
  for (const Copy& copy : survey.copies) {
    if (&copy == used && is_served) break;
    if (copy.load_error.empty()) continue;
    if (used && !is_served && copy.path.filename() != needs.soname) continue;
    const Error problem{fmt::format("{}: {}", copy.path.native(), copy.load_error),
                        "reinstall CUPTI, or remove that file"};
    return is_served ? report.warn(Check::kUnloadable, problem)
                     : report.fail(Check::kUnloadable, problem);
  }
  report.ok(Check::kUnloadable, "it loads, and has the functions that warplens calls");
}

void check_major(const Copy& used, const Needs& needs, Report& report) {
  const uint64_t major = major_in_name(used.soname);
  const uint64_t file_major = major_in_name(used.path.filename());
  const uint64_t header_major = cuda_version_of(used.header_version) / 1000;
  const std::string is = fmt::format("{} has the soname {}", used.path.native(),
                                     used.soname.empty() ? "(none)" : used.soname);
  const auto fail = [&](const std::string& but, uint64_t wanted) {
    report.fail(Check::kWrongMajor,
                {fmt::format("{}, but {}", is, but),
                 installation_of(wanted) + ", and never link one major's name to another"});
  };
  if (!needs.accepts(used)) {
    return fail(fmt::format("{} needs {}", needs.binary.native(), needs.soname),
                major_in_name(needs.soname));
  }
  if (file_major != 0 && file_major != major) {
    return fail(fmt::format("is named as CUDA {}'s", file_major), file_major);
  }
  if (header_major != 0 && header_major != major) {
    return fail(fmt::format("{} is CUDA {}'s", used.header.native(), header_major), header_major);
  }
  if (major < 12) {
    return report.warn(Check::kWrongMajor,
                       {is + ", and warplens itself needs CUPTI 12 or later", installation_of(0)});
  }
  std::string evidence = used.soname;
  if (header_major != 0) evidence += ", like its header";
  if (!needs.binary.empty()) {
    evidence += fmt::format("; {} {}", needs.binary.native(),
                            needs.soname.empty() ? "does not link with CUPTI itself" : "needs it");
  }
  report.ok(Check::kWrongMajor, evidence);
}

/// The file that a program which links with `used` would get.
Result<fs::path> linked_file(const Copy& used, const Needs& needs) {
  for (const fs::path& folder : needs.run_path) {
    std::error_code ignored;
    if (fs::exists(folder / used.soname, ignored)) return folder / used.soname;
  }
  return loaders_choice(used.soname.empty() ? used.path.filename().native() : used.soname);
}

/// How `copy` shows that it is older than `other`; empty if it does not.
std::string sign_of_age(const Copy& copy, const Copy& other) {
  if (copy.soname != other.soname || !other.load_error.empty()) return {};
  if (copy.header_version != 0 && other.header_version != 0) {
    if (copy.header_version >= other.header_version) return {};
    return fmt::format("API version {} against {}", copy.header_version, other.header_version);
  }
  if (copy.api.empty() || copy.api.size() >= other.api.size()) return {};
  const auto lacked = std::ranges::find_if(
      other.api, [&](const std::string& name) { return !copy.api.contains(name); });
  return fmt::format("it lacks {}", *lacked);
}

void check_shadowing(const Survey& survey, const Copy& winner, Report& report) {
  for (const Copy& other : survey.copies) {
    const std::string sign = sign_of_age(winner, other);
    if (sign.empty()) continue;
    return report.warn(
        Check::kShadowed,
        {fmt::format("{} wins the search, but is older than {} ({}), which can cause `undefined "
                     "symbol`",
                     winner.path.native(), other.path.native(), sign),
         fmt::format("remove {} from the search path, or put the newer folder before it",
                     winner.path.parent_path().native())});
  }
  report.ok(Check::kShadowed, "no newer copy is hidden behind an older one");
}

void check_search(const Survey& survey, const Copy& used, const Needs& needs, Report& report) {
  const Result<fs::path> linked = linked_file(used, needs);
  if (!linked.ok()) {
    report.warn(Check::kOffPath,
                {fmt::format("it loads by path, as warplens does it, but not for a program that "
                             "links with it: {}",
                             linked.error().what),
                 fmt::format("add {} to LD_LIBRARY_PATH or to /etc/ld.so.conf.d",
                             used.path.parent_path().native())});
  } else if (!used.runtime_finds_it && needs.soname.empty()) {
    report.warn(Check::kOffPath, {"warplens looks only for libcupti.so.13 and libcupti.so.12",
                                  fmt::format("set WARPLENS_CUPTI to {}", used.path.native())});
  } else {
    report.ok(Check::kOffPath, fmt::format("the loader finds {}", linked->native()));
  }
  const bool is_another = linked.ok() && !is_same_file(*linked, used.path);
  check_shadowing(survey, is_another ? inspect_copy(*linked) : used, report);
}

}  // namespace

void check_cupti(const Survey& survey, const Copy* used, const Needs& needs, Report& report) {
  for (const Copy& copy : survey.copies) {
    report.add({copy.path, copy.soname, copy.load_error + copy.refusal, &copy == used});
  }
  const auto blocker = [&] { return report.blocker(Check::kMissing, Check::kShadowed); };
  if (survey.copies.empty()) {
    report_absence(survey, needs, report);
  } else {
    const Copy& shown = used ? *used : survey.copies.front();
    report.ok(Check::kMissing, shown.path);
    report.ok(Check::kHeaderOnly,
              shown.header.empty() ? "none, and only building needs one" : shown.header.native());
    check_loading(survey, used, needs, report);
  }
  if (used && blocker().empty()) check_major(*used, needs, report);
  if (used && blocker().empty()) check_search(survey, *used, needs, report);
  report.skip_open(Check::kMissing, Check::kShadowed, blocker());
}

}  // namespace warplens::doctor
