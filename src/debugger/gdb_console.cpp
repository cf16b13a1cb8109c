#include "debugger/gdb_console.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "debugger/target.h"
#include "support/files.h"
#include "support/process.h"

namespace warplens::debugger {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Milliseconds kCancelCheck{50};
constexpr std::string_view kLostDriver = "CUDBG_ERROR_COMMUNICATION_FAILURE";

}  // namespace

Status GdbConsole::start(const std::filesystem::path& program) {
  int ends[2];
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return file_error("open a socket to", program);
  socket_ = FileDescriptor(ends[0]);
  const FileDescriptor theirs(ends[1]);
  std::vector<std::string> argv{program, "-nx", "-q"};
  // Reading the symbols of PyTorch's libraries would be most of an attach.
  for (const char* setting :
       {"prompt", "confirm off", "width 0", "height 0", "auto-solib-add off", "print demangle off",
        "print thread-events off", "debuginfod enabled off"}) {
    argv.insert(argv.end(), {"-ex", fmt::format("set {}", setting)});
  }
  WL_ASSIGN(debugger_, start_tool(argv, theirs.get()));
  return {};
}

Turn GdbConsole::await_turn() {
  const auto start = Clock::now();
  Turn turn = Turn::await();
  waited_ += Clock::now() - start;
  return turn;
}

Status GdbConsole::send(const std::string& command) {
  if (!failure_ && cancelled_ && !defers_interrupts_)
    failure_ = Error{"the examination was interrupted"};
  if (failure_) return *failure_;
  end_mark_ = fmt::format("\n@@{}\n", ++commands_);
  const std::string lines = fmt::format("{}\necho \\n@@{}\\n\n", command, commands_);
  // A failure shows as the end of the answer.
  ::send(socket_.get(), lines.data(), lines.size(), MSG_NOSIGNAL);
  return {};
}

std::optional<std::string> GdbConsole::receive(Milliseconds time) {
  const auto deadline = Clock::now() + time;
  std::array<char, size_t{64} << 10> block{};
  for (size_t searched = 0;;) {
    if (const size_t at = received_.find(end_mark_, searched); at != std::string::npos) {
      std::string answer = received_.substr(0, at);
      received_.erase(0, at + end_mark_.size());
      return answer;
    }
    searched = received_.size() - std::min(received_.size(), end_mark_.size());
    const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now()).count();
    if (has_ended_ || left <= 0) return std::nullopt;
    pollfd stream{socket_.get(), POLLIN, 0};
    if (::poll(&stream, 1, static_cast<int>(left)) <= 0) continue;
    const ssize_t got = ::read(socket_.get(), block.data(), block.size());
    if (got > 0) received_.append(block.data(), static_cast<size_t>(got));
    has_ended_ = got == 0 || (got < 0 && errno != EINTR);
  }
}

/// What it says of the GPU from then on, such as that no kernel runs, cannot be believed.
Result<std::string> GdbConsole::accept(std::string answer) {
  if (answer.find(kLostDriver) == std::string::npos) return answer;
  failure_ = Error{fmt::format("cuda-gdb lost contact with the driver ({})", kLostDriver),
                   "use fewer debuggers on one GPU, or run the program under `warplens check`"};
  return *failure_;
}

Result<std::string> GdbConsole::await(const std::string& command) {
  if (auto answer = receive(limit_)) return accept(*std::move(answer));
  if (has_ended_) {
    const size_t start = std::min(received_.find_first_not_of('\n'), received_.size());
    failure_ = Error{fmt::format("cuda-gdb ended during `{}`: {}", command,
                                 received_.substr(start, received_.find('\n', start) - start)),
                     "use the cuda-gdb of a toolkit that matches the driver (WARPLENS_CUDA_GDB)"};
  } else {
    failure_ = Error{fmt::format("cuda-gdb timed out after {:g} s in `{}`",
                                 std::chrono::duration<double>(limit_).count(), command),
                     "raise --timeout, or run the program under `warplens check`"};
  }
  return *failure_;
}

Result<std::string> GdbConsole::run(const std::string& command) {
  const Turn turn = command.starts_with("attach ") && !cancelled_ ? await_turn() : Turn();
  WL_TRY(send(command));
  return await(command);
}

Result<std::string> GdbConsole::let_run(Milliseconds time) {
  WL_TRY(send("continue"));
  for (const auto end = Clock::now() + time; Clock::now() < end && !cancelled_ && !has_ended_;) {
    if (auto answer = receive(kCancelCheck)) return accept(*std::move(answer));
  }
  const Turn turn = await_turn();
  if (auto answer = receive(Milliseconds(1))) return accept(*std::move(answer));
  if (has_ended_) return await("continue");
  // gdb's own interrupt is a SIGINT, which a program can block and then receive later.
  may_have_stop_pending_ = true;
  ::kill(target_, SIGSTOP);
  WL_ASSIGN(std::string answer, await("continue"));
  may_have_stop_pending_ = answer.find("SIGSTOP") == std::string::npos;
  return answer;
}

bool GdbConsole::is_host_memory(uint64_t address) {
  return target_ != 0 && maps_for_host(target_, address);
}

Status GdbConsole::close() {
  if (debugger_ == 0) return {};
  const pid_t debugger = std::exchange(debugger_, 0);
  // The SIGSTOP of an attach outlives a debugger that crashes, and may take effect only later.
  may_have_stop_pending_ |= has_ended_;
  const Turn turn = target_ != 0 && !has_ended_ ? await_turn() : Turn();
  const std::string_view last = target_ != 0 ? "detach\nquit\n" : "quit\n";
  ::send(socket_.get(), last.data(), last.size(), MSG_NOSIGNAL);
  end_mark_ = "\n@@never\n";
  receive(limit_);
  socket_.close();
  ::waitpid(debugger, nullptr, has_ended_ ? 0 : WNOHANG);
  if (target_ != 0 && (may_have_stop_pending_ || is_stopped(target_))) ::kill(target_, SIGCONT);
  if (has_ended_) return {};
  return Error{
      fmt::format("cuda-gdb (process {}) is still busy, and will detach when it is done", debugger),
      "killing it may crash the program"};
}

}  // namespace warplens::debugger
