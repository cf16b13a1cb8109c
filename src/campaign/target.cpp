#include "campaign/target.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "campaign/library.h"
#include "support/files.h"
#include "support/shell_words.h"
#include "support/text.h"
#include "trace/delay_receipt.h"
#include "trace/settings.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

constexpr const char* kTracerFolder = "tracer";
constexpr const char* kReceiptFile = "receipt";

/// What differs between two logins or two batch jobs, and not between two experiments.
constexpr std::string_view kSessionPrefixes[] = {
    "_=",     "OLDPWD=", "SHLVL=", "COLUMNS=", "LINES=",    "DISPLAY=",    "STY=",
    "WINDOW", "TMPDIR=", "TERM",   "TMUX",     "SSH_",      "XDG_",        "DBUS_",
    "GNOME_", "VSCODE_", "SLURM",  "KRB5",     "HOSTNAME=", "XAUTHORITY=", "CUDA_VISIBLE_DEVICES="};

const trace::SettingSpec* spec_of(std::string_view variable) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (std::ranges::count(spec.variables(), variable) > 0) return &spec;
  }
  return nullptr;
}

bool must_not_be_inherited(std::string_view variable) {
  if (const trace::SettingSpec* spec = spec_of(variable)) {
    return spec->under_check != trace::UnderCheck::kFlagOrVariable;
  }
  return variable.starts_with("WARPLENS_DELAY_") || variable == trace::kRunStartVariable ||
         variable == kInjectionVariable;
}

std::string_view name_in(std::string_view entry) { return entry.substr(0, entry.find('=')); }

void set_variable(Trial& trial, const std::string& name, const std::string& value) {
  trial.environment[name] = value;
  if (const trace::SettingSpec* spec = spec_of(name)) {
    trial.environment[spec->variable] = value;
    trial.environment[spec->shown_name()] = value;
  }
}

Trial make_trial(const Target& target, const fs::path& scratch, const Variables& defaults) {
  Trial trial{.command = target.command, .timeout = target.timeout, .log = scratch / "output"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(name_in(*entry));
    if (must_not_be_inherited(name)) trial.environment[name] = std::nullopt;
  }
  for (const auto& [name, value] : defaults) set_variable(trial, name, value);
  for (const auto& [name, value] : target.variables) set_variable(trial, name, value);
  return trial;
}

bool names_a_secret(const std::string& variable) {
  constexpr std::string_view kEndings[] = {"key", "token", "secret", "password"};
  const std::string name = to_lower_ascii(variable);
  return std::ranges::any_of(kEndings,
                             [&](std::string_view ending) { return name.ends_with(ending); });
}

std::string file_stamp(const fs::path& file) {
  std::error_code absent;
  return fmt::format("{} {} {}", file.native(), fs::file_size(file, absent),
                     fs::last_write_time(file, absent).time_since_epoch().count());
}

}  // namespace

Trial delayed_trial(const Target& target, const fs::path& scratch, const Variables& settings) {
  Trial trial = make_trial(target, scratch,
                           {{kInjectionVariable, target.library},
                            {kCampaignLibraryVariable, target.library},
                            {"WARPLENS_INSTRUMENT", "random_delay"},
                            {"WARPLENS_OUTPUT_DIR", scratch / kTracerFolder},
                            {"WARPLENS_DELAY_RECEIPT", scratch / kReceiptFile},
                            {"WARPLENS_DUMP_CUBIN", "0"}});
  if (!target.kernel_filters.empty()) {
    set_variable(trial, "WARPLENS_KERNEL_FILTERS", target.kernel_filters);
  }
  for (const auto& [name, value] : settings) set_variable(trial, name, value);
  return trial;
}

Trial replay_trial(const Target& target, const fs::path& scratch, const fs::path& config) {
  return delayed_trial(target, scratch, {{"WARPLENS_DELAY_LOAD_PATH", config}});
}

Trial native_trial(const Target& target, const fs::path& scratch) {
  return make_trial(target, scratch, {});
}

bool tracer_was_loaded(const fs::path& scratch) {
  std::error_code absent;
  return fs::directory_iterator(scratch / kTracerFolder, absent) != fs::directory_iterator();
}

Receipt read_receipt(const fs::path& scratch) {
  constexpr uint64_t kMaxBytes = 64 << 20;
  Receipt receipt;
  const auto bytes = read_file(scratch / kReceiptFile, kMaxBytes);
  if (!bytes.ok()) return receipt;
  std::set<std::string> delayed;
  for (const std::string_view line : split_list(text_of(*bytes), '\n')) {
    const std::string_view name = line.substr(line.find(' ') + 1);
    (line.starts_with(trace::kNativeReceipt) ? receipt.native : delayed).emplace(name);
  }
  receipt.has_delayed = !std::ranges::includes(receipt.native, delayed);
  return receipt;
}

std::string replay_line(const Target& target, const fs::path& config) {
  std::vector<std::string> words{"warplens",          "trace",        "-i", "random_delay",
                                 "--delay-load-path", config.native()};
  if (!target.kernel_filters.empty()) words.insert(words.end(), {"-k", target.kernel_filters});
  const auto usual = find_library("");
  if (!usual.ok() || *usual != target.library) {
    words.insert(words.end(), {"--library", target.library.native()});
  }
  words.emplace_back("--");
  std::string line = join_shell_words(words);
  for (const auto& [name, value] : target.variables) {
    const std::string assignment = fmt::format("{}={}", name, value);
    // The line goes into reports, so the shell that runs it has to supply a secret.
    const bool is_secret = is_assignment(assignment) && names_a_secret(name);
    line.append(" ").append(is_secret ? fmt::format("{0}=\"${0}\"", name)
                                      : join_shell_words({&assignment, 1}));
  }
  return line.append(" ").append(join_shell_words(target.command));
}

std::string target_identity(const Target& target) {
  const Oracle& oracle = target.oracle;
  std::vector<std::string> parts{
      WARPLENS_VERSION, fs::current_path(), replay_line(target, ""), file_stamp(target.library),
      fmt::format("{} ms, {}, not {}", target.timeout.count(), oracle.describe(),
                  fmt::join(oracle.not_interesting, ","))};
  for (const std::string& input : target.inputs) parts.push_back(file_stamp(input));
  std::set<std::string_view> environment;
  for (char** next = environ; *next != nullptr; ++next) {
    const std::string_view entry = *next;
    const auto starts = [&](std::string_view prefix) { return entry.starts_with(prefix); };
    if (must_not_be_inherited(name_in(entry)) || std::ranges::any_of(kSessionPrefixes, starts)) {
      continue;
    }
    environment.insert(entry);
  }
  parts.insert(parts.end(), environment.begin(), environment.end());
  return join_shell_words(parts);
}

}  // namespace warplens::campaign
