#include "host/doctor/child.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>

#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::doctor {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kLimit{10};
constexpr std::chrono::seconds kTimeToDie{2};  ///< A process stuck in the driver ignores SIGKILL.
constexpr size_t kKeptBytes = size_t{64} << 10;
constexpr int kPollMs = 2;

/// A pipe, and the start of what came through it.
struct Stream {
  FileDescriptor read_end;
  FileDescriptor write_end;
  std::string text;

  bool open() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    read_end = FileDescriptor(ends[0]);
    write_end = FileDescriptor(ends[1]);
    return ::fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0;
  }

  void read_some() {
    std::array<char, kKeptBytes> block;
    const ssize_t got = ::read(read_end.get(), block.data(), block.size());
    if (got > 0 && text.size() < kKeptBytes) text.append(block.data(), static_cast<size_t>(got));
  }
};

[[noreturn]] void be_child(const std::function<Status(const Teller&)>& probe, const Stream& facts,
                           const Stream& output) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  ::setrlimit(RLIMIT_CORE, &no_core);
  ::dup2(output.write_end.get(), STDOUT_FILENO);
  ::dup2(output.write_end.get(), STDERR_FILENO);
  const Teller teller(facts.write_end.get());
  try {
    if (const Status status = probe(teller); !status.ok()) {
      teller.tell("error", status.error().what);
      teller.tell("hint", status.error().hint);
    }
  } catch (const std::exception& error) {
    teller.tell("error", error.what());
  }
  teller.tell("done", "");
  ::_exit(0);
}

/// The status of waitpid, or nothing if `limit` ran out.
std::optional<int> wait_for(pid_t child, Clock::duration limit, Stream& facts, Stream& output) {
  for (const auto deadline = Clock::now() + limit; Clock::now() < deadline;) {
    int status = 0;
    const bool ended = ::waitpid(child, &status, WNOHANG) == child;
    facts.read_some();
    output.read_some();
    if (ended) return status;
    std::array<pollfd, 2> pipes{
        {{facts.read_end.get(), POLLIN, 0}, {output.read_end.get(), POLLIN, 0}}};
    ::poll(pipes.data(), pipes.size(), kPollMs);
  }
  return std::nullopt;
}

std::string mishap_of(std::optional<int> status, const Answer& answer) {
  std::string what;
  if (!status) {
    what = fmt::format("timed out after {} s", kLimit.count());
  } else if (WIFSIGNALED(*status)) {
    what = fmt::format("died of signal {} ({})", WTERMSIG(*status), ::strsignal(WTERMSIG(*status)));
  } else if (WEXITSTATUS(*status) != 0 || !answer.facts.contains("done")) {
    what = fmt::format("exited with status {}", WEXITSTATUS(*status));
  } else {
    return {};
  }
  const std::string step = answer.text("step");
  return fmt::format("the probe {}{}{}", what, step.empty() ? "" : " in ", step);
}

}  // namespace

void Teller::tell(const std::string& name, const std::string& value) const {
  write_all(pipe_, bytes_of(fmt::format("{}={}{}", name, value, '\0')));
}

void Teller::tell_number(const std::string& name, uint64_t value) const {
  tell(name, std::to_string(value));
}

std::string Answer::text(const std::string& name) const {
  const auto found = facts.find(name);
  return found == facts.end() ? std::string() : found->second;
}

std::optional<uint64_t> Answer::number(const std::string& name) const {
  return parse_unsigned(text(name));
}

std::string Answer::failure() const {
  return mishap.empty() && !status.ok() ? status.error().what : mishap;
}

Answer ask_child(const std::function<Status(const Teller&)>& probe) {
  Answer answer;
  Stream facts;
  Stream output;
  std::signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, statuses would be lost.
  std::fflush(nullptr);
  const pid_t child = facts.open() && output.open() ? ::fork() : -1;
  if (child < 0) return {.mishap = file_error("start", "a probe").what};
  if (child == 0) be_child(probe, facts, output);

  const std::optional<int> status = wait_for(child, kLimit, facts, output);
  if (!status) {
    ::kill(-child, SIGKILL);
    wait_for(child, kTimeToDie, facts, output);
  }
  for (const std::string_view fact : split_list(facts.text, '\0')) {
    const size_t equals = fact.find('=');
    answer.facts[std::string(fact.substr(0, equals))] = fact.substr(equals + 1);
  }
  answer.output = std::move(output.text);
  answer.mishap = mishap_of(status, answer);
  if (answer.facts.contains("error")) {
    answer.status = Error{answer.text("error"), answer.text("hint")};
  }
  return answer;
}

void exit_normally(const Teller& teller) {
  teller.step("exit");
  teller.tell("done", "");
  std::exit(0);
}

Result<void*> load_library(const Teller& teller, const std::string& name) {
  teller.step("dlopen");
  void* library = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return Error{::dlerror()};
  return library;
}

std::filesystem::path file_of(void* library) {
  link_map* object = nullptr;
  return ::dlinfo(library, RTLD_DI_LINKMAP, &object) == 0 ? object->l_name : "";
}

}  // namespace warplens::doctor
