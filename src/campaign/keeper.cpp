#include "campaign/keeper.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "support/descendants.h"
#include "support/files.h"

namespace warplens::campaign {
namespace {

using Clock = std::chrono::steady_clock;

/// What the keeper tells warplens.
struct Ending {
  TrialEnd end = TrialEnd::kLost;
  int status = 0;  ///< An errno if the command did not start.
  double seconds = 0;
};

template <typename T>
bool read_value(int fd, T& value) {
  ssize_t got = 0;
  do {
    got = ::read(fd, &value, sizeof value);
  } while (got < 0 && errno == EINTR);
  return got == sizeof value;
}

template <typename T>
void write_value(int fd, const T& value) {
  write_all(fd, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
}

struct Pipe {
  Pipe() {
    int ends[2];
    if (::pipe2(ends, O_CLOEXEC) != 0) return;
    reader = FileDescriptor(ends[0]);
    writer = FileDescriptor(ends[1]);
  }

  FileDescriptor reader;
  FileDescriptor writer;
};

sigset_t awaited_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

/// Returns only on failure, with errno set.
void execute(const Trial& trial, int log) {
  for (const auto& [name, value] : trial.environment) {
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
  if (::dup2(log, STDOUT_FILENO) < 0 || ::dup2(log, STDERR_FILENO) < 0) return;
  ::close(STDIN_FILENO);
  if (::open("/dev/null", O_RDONLY) != STDIN_FILENO) return;
  std::vector<char*> argv;
  argv.reserve(trial.command.size() + 1);
  for (const std::string& word : trial.command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  ::execvp(argv[0], argv.data());
}

/// The command's id, or -1 with errno set.
pid_t start_command(const Trial& trial, int log) {
  Pipe failure;
  const pid_t command = failure.reader.valid() ? ::fork() : -1;
  if (command < 0) return -1;
  if (command == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::setpgid(0, 0);  // A script's `kill 0` must not reach the keeper.
    sigset_t none;
    sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    execute(trial, log);
    write_value(failure.writer.get(), int{errno});
    ::_exit(EXIT_FAILURE);
  }
  failure.writer.close();
  int cause = 0;
  if (!read_value(failure.reader.get(), cause)) return command;
  errno = cause;
  return -1;
}

/// Nothing if the keeper is asked to stop.
std::optional<Ending> await(pid_t command, std::chrono::milliseconds timeout) {
  const sigset_t awaited = awaited_signals();
  const Clock::time_point start = Clock::now();
  while (true) {
    const Clock::duration elapsed = Clock::now() - start;
    const double seconds = std::chrono::duration<double>(elapsed).count();
    int status = 0;
    for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended != command) continue;
      return Ending{TrialEnd::kExited,
                    WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), seconds};
    }
    const bool is_limited = timeout.count() > 0;
    const int64_t left_ns = std::chrono::nanoseconds(timeout - elapsed).count();
    if (is_limited && left_ns <= 0) return Ending{TrialEnd::kTimedOut, 0, seconds};
    const timespec left{left_ns / std::nano::den, left_ns % std::nano::den};
    const int signal = ::sigtimedwait(&awaited, nullptr, is_limited ? &left : nullptr);
    if (signal > 0 && signal != SIGCHLD) return std::nullopt;
  }
}

void keep(const Trial& trial, int log, int report, pid_t parent) {
  ::setsid();
  ::prctl(PR_SET_NAME, "trial-keeper");  // So that `killall -9 warplens` leaves it to tidy up.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent) return;
  std::signal(SIGCHLD, SIG_DFL);  // Ignoring it would discard the status.
  const Descendants descendants;
  const pid_t command = start_command(trial, log);
  const std::optional<Ending> ending =
      command < 0 ? Ending{.status = errno} : await(command, trial.timeout);
  const bool has_children = ::waitpid(-1, nullptr, WNOHANG) >= 0;
  if (has_children) descendants.end();
  if (ending) write_value(report, *ending);
}

}  // namespace

Result<std::unique_ptr<Keeper>> Keeper::start(const Trial& trial) {
  ensure(!trial.command.empty(), "a trial has a command");
  const FileDescriptor log(
      ::open(trial.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!log.valid()) return file_error("write", trial.log);
  Pipe report;
  if (!report.reader.valid()) return file_error("run", trial.command[0]);

  const sigset_t awaited = awaited_signals();
  sigset_t original;
  ::pthread_sigmask(SIG_BLOCK, &awaited, &original);
  const pid_t parent = ::getpid();
  const pid_t pid = ::fork();
  if (pid == 0) {
    [&]() noexcept { keep(trial, log.get(), report.writer.get(), parent); }();
    ::_exit(EXIT_SUCCESS);
  }
  ::pthread_sigmask(SIG_SETMASK, &original, nullptr);
  if (pid < 0) return file_error("run", trial.command[0]);
  return std::make_unique<Keeper>(pid, std::move(report.reader), trial.command[0]);
}

Keeper::Keeper(pid_t pid, FileDescriptor report, std::string program)
    : pid_(pid), report_(std::move(report)), program_(std::move(program)) {}

Keeper::~Keeper() {
  if (!report_.valid()) return;
  request_stop();
  finish();
}

void Keeper::request_stop() const {
  if (report_.valid()) ::kill(pid_, SIGTERM);
}

std::optional<TrialResult> Keeper::finish() {
  Ending ending;
  const bool has_ending = read_value(report_.get(), ending);
  while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  report_.close();
  if (!has_ending) return std::nullopt;
  if (ending.end != TrialEnd::kLost) return TrialResult{ending.end, ending.status, ending.seconds};
  errno = ending.status;
  return TrialResult{.problem = file_error("run", program_).what};
}

}  // namespace warplens::campaign
