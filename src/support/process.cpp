#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

#include "support/files.h"

namespace warplens {
namespace {

struct Pipe {
  FileDescriptor read_end;
  FileDescriptor write_end;
};

Result<Pipe> open_pipe(const std::string& tool) {
  int ends[2];
  if (::pipe2(ends, O_CLOEXEC) != 0) return file_error("open a pipe to", tool);
  return Pipe{above_standard_streams(ends[0]), above_standard_streams(ends[1])};
}

std::vector<char*> environment_without_injection(const std::vector<std::string>& added) {
  std::vector<char*> kept;
  kept.reserve(added.size());
  for (const std::string& variable : added) kept.push_back(const_cast<char*>(variable.c_str()));
  for (char** entry = environ; entry && *entry; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("CUDA_INJECTION64_PATH=") && !text.starts_with("LD_PRELOAD=")) {
      kept.push_back(*entry);
    }
  }
  kept.push_back(nullptr);
  return kept;
}

/// posix_spawn neither copies the address space nor runs the program's fork handlers.
Result<pid_t> spawn(const std::vector<std::string>& argv, int out, int err, int in = -1,
                    const std::vector<std::string>& variables = {}) {
  std::vector<char*> arguments;
  arguments.reserve(argv.size() + 1);
  for (const std::string& argument : argv) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  const std::vector<char*> environment = environment_without_injection(variables);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (in >= 0) {
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  }
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);

  sigset_t none, all;
  sigemptyset(&none);
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                            (in >= 0 ? POSIX_SPAWN_SETSID : 0));

  pid_t child = 0;
  const int failure = ::posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(),
                                     environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == 0) return child;
  errno = failure;
  return file_error("run", argv[0]);
}

/// False if the limit ran out first.
bool collect(int out, int err, std::chrono::seconds limit, ProcessOutput& output) {
  constexpr int kPollMs = 100;
  const bool limited = limit.count() > 0;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::array<pollfd, 2> streams{{{out, POLLIN, 0}, {err, POLLIN, 0}}};
  const std::array<std::string*, 2> texts{&output.out, &output.err};
  std::string block(size_t{64} << 10, '\0');
  while (streams[0].fd >= 0 || streams[1].fd >= 0) {
    if (limited && std::chrono::steady_clock::now() > deadline) return false;
    if (::poll(streams.data(), streams.size(), limited ? kPollMs : -1) < 0) {
      if (errno == EINTR) continue;
      break;
    }
    for (size_t i = 0; i < streams.size(); ++i) {
      if (streams[i].revents == 0) continue;
      const ssize_t got = ::read(streams[i].fd, block.data(), block.size());
      if (got > 0) {
        texts[i]->append(block, 0, static_cast<size_t>(got));
      } else if (got == 0 || errno != EINTR) {
        streams[i].fd = -1;
      }
    }
  }
  return true;
}

int wait_for(pid_t child, const ProcessOutput& output) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    // A program that ignores SIGCHLD or reaps every child has taken the status with it. A tool
    // that failed says so on stderr.
    if (errno != EINTR) return output.err.empty() ? 0 : 1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

FileDescriptor above_standard_streams(int fd) {
  FileDescriptor original(fd);
  if (fd > STDERR_FILENO) return original;
  return FileDescriptor(::fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

Result<pid_t> start_tool(const std::vector<std::string>& argv, int stream,
                         const std::vector<std::string>& variables) {
  return spawn(argv, stream, stream, stream, variables);
}

Result<ProcessOutput> run_tool(const std::vector<std::string>& argv, std::chrono::seconds limit) {
  ensure(!argv.empty(), "a tool has a name");
  WL_ASSIGN(Pipe out, open_pipe(argv[0]));
  WL_ASSIGN(Pipe err, open_pipe(argv[0]));
  WL_ASSIGN(const pid_t child, spawn(argv, out.write_end.get(), err.write_end.get()));
  out.write_end.close();
  err.write_end.close();

  ProcessOutput output;
  const bool in_time = collect(out.read_end.get(), err.read_end.get(), limit, output);
  if (!in_time) ::kill(child, SIGKILL);
  out.read_end.close();
  err.read_end.close();
  output.status = wait_for(child, output);
  if (!in_time) return Error{argv[0] + " timed out after " + std::to_string(limit.count()) + " s"};
  return output;
}

}  // namespace warplens
