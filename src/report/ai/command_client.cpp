#include "report/ai/command_client.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <vector>

#include "report/ai/keys.h"
#include "report/plain_text.h"
#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/text.h"

namespace warplens::report::ai {
namespace {

constexpr int kPollMs = 50;
constexpr size_t kLongestComplaint = 400;

/// What the command prints on one stream.
class Capture {
 public:
  Capture() {
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) return;
    ours_ = FileDescriptor(ends[0]);
    theirs = FileDescriptor(ends[1]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }

  pollfd readable() const { return {ours_.get(), POLLIN, 0}; }
  bool is_full() const { return text.size() > kLargestReplyBytes; }

  void drain() {
    std::array<char, 4096> block{};
    while (ours_.valid() && !is_full()) {
      const ssize_t got = ::read(ours_.get(), block.data(), block.size());
      if (got == 0) ours_.close();
      if (got <= 0) return;
      text.append(block.data(), static_cast<size_t>(got));
    }
  }

  FileDescriptor theirs;
  std::string text;

 private:
  FileDescriptor ours_;
};

/// In a session of its own, so that all that it starts can be ended with it.
Result<pid_t> start(const Options& options, const std::array<int, 3>& streams) {
  // `check` has left its injection in our environment, and a local model may use the GPU.
  std::string model = "WARPLENS_AI_MODEL=" + options.model;
  std::vector<char*> environment{model.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("CUDA_INJECTION64_PATH=") && !text.starts_with("WARPLENS_AI_MODEL=")) {
      environment.push_back(*entry);
    }
  }
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams.at(i), i);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
  const char* arguments[] = {"/bin/sh", "-c", options.command.c_str(), nullptr};
  pid_t child = 0;
  errno = ::posix_spawn(&child, arguments[0], &actions, &attributes,
                        const_cast<char* const*>(arguments), environment.data());
  Result<pid_t> started = errno == 0 ? Result<pid_t>(child) : file_error("run", "/bin/sh");
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return started;
}

std::string last_words(const std::string& text) {
  const std::string safe = without_keys(text);
  const std::vector<std::string_view> lines = split_list(safe, '\n');
  if (lines.empty()) return {};
  return fmt::format(": {}", harmless(leading_lines(lines.back(), kLongestComplaint)));
}

class CommandClient : public Client {
 public:
  explicit CommandClient(Options options) : options_(std::move(options)) {}

  // The command line may hold a secret of its own, so reports do not quote it.
  std::string model() const override { return options_.model; }
  std::string destination() const override { return "the model's command"; }
  std::string request_text(const Prompt& prompt) const override { return prompt.whole(); }

  Result<Reply> ask(const Prompt& prompt, const Watch& watch) const override {
    // A pipe would hold us up if the command did not read it.
    const FileDescriptor input(::memfd_create("prompt", MFD_CLOEXEC));
    Capture out;
    Capture err;
    if (!write_all(input.get(), bytes_of(request_text(prompt))) ||
        ::lseek(input.get(), 0, SEEK_SET) != 0 || !out.theirs.valid() || !err.theirs.valid()) {
      return file_error("pass the prompt to", destination());
    }
    std::signal(SIGCHLD, SIG_DFL);  // Ignoring it would discard the status.
    WL_ASSIGN(const pid_t child,
              start(options_, {input.get(), out.theirs.get(), err.theirs.get()}));
    out.theirs.close();
    err.theirs.close();
    const Result<int> status = wait_for(child, out, err, watch);
    if (!status.ok()) {
      ::kill(-child, SIGKILL);
      ::waitpid(child, nullptr, 0);
      return status.error();
    }
    if (*status == 0) return Reply{.text = std::move(out.text)};
    return Error{
        fmt::format("{} failed with status {}{}", destination(), *status, last_words(err.text))};
  }

 private:
  Result<int> wait_for(pid_t child, Capture& out, Capture& err, const Watch& watch) const {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + std::chrono::seconds(options_.timeout_s);
    while (Clock::now() < deadline) {
      std::array streams{out.readable(), err.readable()};
      ::poll(streams.data(), streams.size(), kPollMs);
      int status = 0;
      const bool has_ended = ::waitpid(child, &status, WNOHANG) == child;
      out.drain();
      err.drain();
      if (out.is_full() || err.is_full()) {
        return Error{fmt::format("the reply is larger than {} MiB", kLargestReplyBytes >> 20)};
      }
      if (has_ended) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      if (watch.should_stop()) return interrupted();
    }
    return Error{fmt::format("{} timed out after {} s", destination(), options_.timeout_s),
                 "raise --ai-timeout"};
  }

  const Options options_;
};

}  // namespace

Result<std::unique_ptr<Client>> make_command_client(const Options& options) {
  if (options.command.empty())
    return Error{"the model's command is not named", "give --ai-command"};
  return std::unique_ptr<Client>(std::make_unique<CommandClient>(options));
}

}  // namespace warplens::report::ai
