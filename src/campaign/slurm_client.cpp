#include "campaign/slurm_client.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/text.h"

namespace warplens::campaign {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kToolLimit{120};

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(phrases, [&](auto phrase) { return text.find(phrase) != text.npos; });
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_on_path(const char* tool) {
  return std::ranges::any_of(split_list(environment_value("PATH"), ':'), [&](auto folder) {
    return ::access((fs::path(folder) / tool).c_str(), X_OK) == 0;
  });
}

Status check_options(const std::vector<std::string>& options) {
  bool may_be_value = false;
  for (const std::string& option : options) {
    const bool is_long = option.starts_with("--");
    const bool is_option = option.starts_with('-') && option != "-" && option != "--";
    if (!is_option && (!may_be_value || option == "--" || option == ":")) {
      return Error{"'" + option + "' is not an option of sbatch",
                   "write it as in --sbatch-option=--partition=gpu"};
    }
    const std::string name = option.substr(0, is_long ? option.find('=') : 2);
    if (is_one_of(name, {"-a", "--array", "-o", "--output", "-e", "--error", "-D", "--chdir", "-W",
                         "--wait", "-Q", "--quiet", "--wrap", "--test-only", "--requeue"})) {
      return Error{"sbatch's " + name + " would keep warplens from following its trials",
                   "leave it out"};
    }
    may_be_value = is_option && name == option;
  }
  return {};
}

/// Variables that would hide our jobs from squeue or scancel, or make sbatch wait for them.
std::vector<std::string> disturbing_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("SQUEUE_") || text.starts_with("SCANCEL_") ||
        text.starts_with("SBATCH_WAIT=") || text.starts_with("SBATCH_ERROR=")) {
      names.emplace_back(text.substr(0, text.find('=')));
    }
  }
  return names;
}

/// sbatch's own status for a bad option is 255.
bool was_killed(const ProcessOutput& output) {
  return output.status > 128 && output.status < 128 + NSIG;
}

std::string complaint(const std::string& tool, const ProcessOutput& output) {
  std::string text;
  for (const std::string_view line : split_list(output.err, '\n')) {
    text.append(text.empty() ? "" : "; ").append(line);
  }
  return text.empty() ? tool + " ended with status " + std::to_string(output.status) : text;
}

/// Slurm expands %, except in a name with a backslash, which it drops instead.
std::string output_pattern(const fs::path& script) {
  std::string pattern;
  const std::string folder = script.parent_path();
  for (const char c : folder) {
    if (c == '\\') return "/dev/null";
    pattern.append(c == '%' ? 2 : 1, c);
  }
  return pattern + "/%a.out";
}

/// Takes the text up to the next bar off `line`.
std::string_view next_field(std::string_view& line) {
  const std::string_view field = line.substr(0, line.find('|'));
  line.remove_prefix(std::min(field.size() + 1, line.size()));
  return trim_spaces(field);
}

}  // namespace

bool QueueEntry::has_ended() const {
  return is_one_of(state, {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED",
                           "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY"});
}

bool QueueEntry::is_held_after_failure() const {
  return is_one_of(state, {"REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"}) ||
         (state == "PENDING" && mentions(reason, {"requeued", "JobHoldMaxRequeue"}));
}

Result<SlurmClient> SlurmClient::make(std::vector<std::string> sbatch_options) {
  WL_TRY(check_options(sbatch_options));
  for (const char* tool : {"sbatch", "squeue", "scancel"}) {
    if (is_on_path(tool)) continue;
    return Error{std::string(tool) + " is not on PATH",
                 "run this on a login node of the cluster, or leave out --slurm"};
  }
  SlurmClient client;
  client.sbatch_options_ = std::move(sbatch_options);
  return client;
}

Result<ProcessOutput> SlurmClient::run(const std::string& tool,
                                       const std::vector<std::string>& options,
                                       const std::string& script) const {
  std::vector<std::string> words;
  for (const std::string& name : disturbing_variables()) words.insert(words.end(), {"-u", name});
  if (!words.empty()) words.insert(words.begin(), "env");
  words.push_back(tool);
  words.insert(words.end(), options.begin(), options.end());
  if (!cluster_.empty()) words.push_back("--clusters=" + cluster_);
  if (!script.empty()) words.push_back(script);
  return run_tool(words, kToolLimit);
}

fs::path SlurmClient::output_of(const fs::path& script, size_t index) {
  return script.parent_path() / (std::to_string(index) + ".out");
}

Submission SlurmClient::submit(const fs::path& script, size_t count) {
  using Outcome = Submission::Outcome;
  // The last of two options wins. --parsable comes twice, as an option that lacks its value would
  // swallow the second.
  std::vector<std::string> options{"--parsable", "--job-name=warplens", "--export=ALL"};
  options.insert(options.end(), sbatch_options_.begin(), sbatch_options_.end());
  options.insert(options.end(),
                 {"--parsable", "--no-requeue", "--array=0-" + std::to_string(count - 1),
                  "--output=" + output_pattern(script)});
  const auto output = run("sbatch", options, script);
  if (!output.ok()) return {.outcome = Outcome::kUnknown, .message = output.error().what};

  // A site's wrapper may print lines of its own.
  const auto lines = split_list(output->out, '\n');
  for (auto line = lines.rbegin(); output->status == 0 && line != lines.rend(); ++line) {
    const auto fields = split_list(trim_spaces(*line), ';');
    const auto job = fields.empty() ? std::nullopt : parse_unsigned(fields[0]);
    if (!job) continue;
    if (fields.size() > 1) cluster_ = fields[1];
    return {.outcome = Outcome::kAccepted, .job = *job};
  }
  if (output->status == 0) {
    return {.outcome = Outcome::kUnknown, .message = "sbatch printed no job id"};
  }
  Submission failed{.message = complaint("sbatch", *output)};
  if (mentions(output->err, {"Invalid job array specification", "SubmitJob"})) {
    failed.outcome = Outcome::kTooLarge;
  } else if (was_killed(*output) ||
             mentions(output->err,
                      {"timed out", "Unable to contact", "standby mode", "temporarily",
                       "Zero Bytes", "Communication ", "Connection re", "Unexpected message"})) {
    failed.outcome = Outcome::kUnknown;
  }
  return failed;
}

Result<std::optional<uint64_t>> SlurmClient::find(const fs::path& script) const {
  WL_ASSIGN(const auto output,
            run("squeue", {"--noheader", "--all", "--states=all",
                           "--user=" + std::to_string(::getuid()), "--format=%F|%o"}));
  if (output.status != 0) return Error{complaint("squeue", output)};
  const std::string_view text = output.out;
  const size_t bar = text.find(std::string("|").append(script.native()).append("\n"));
  if (bar == text.npos) return std::optional<uint64_t>();
  const size_t line = text.rfind('\n', bar) + 1;
  return parse_unsigned(trim_spaces(text.substr(line, bar - line)));
}

Result<std::vector<QueueEntry>> SlurmClient::list(const std::set<uint64_t>& jobs) const {
  ensure(!jobs.empty(), "squeue is asked about some job");
  std::string ids;
  for (const uint64_t job : jobs) {
    ids.append(ids.empty() ? "--jobs=" : ",").append(std::to_string(job));
  }
  WL_ASSIGN(const auto output, run("squeue", {"--noheader", "--all", "--states=all", "--array", ids,
                                              "--format=%F|%K|%T|%N|%r"}));
  // It says so only if asked about a single job, which it has forgotten.
  if (output.status != 0 && !mentions(output.err, {"Invalid job id"})) {
    return Error{complaint("squeue", output)};
  }
  std::vector<QueueEntry> entries;
  for (std::string_view line : split_list(output.out, '\n')) {
    const auto job = parse_unsigned(next_field(line));
    if (!job || !jobs.contains(*job)) continue;
    QueueEntry& entry = entries.emplace_back(QueueEntry{.job = *job});
    entry.index = parse_unsigned(next_field(line));
    entry.state = next_field(line);
    entry.node = next_field(line);
    entry.reason = line;
  }
  return entries;
}

Status SlurmClient::cancel(const std::vector<std::string>& ids) const {
  ensure(!ids.empty(), "scancel is given some job");
  WL_ASSIGN(const auto output, run("scancel", ids));
  if (output.status != 0) return Error{complaint("scancel", output)};
  return {};
}

}  // namespace warplens::campaign
