#include "debugger/turn.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <mutex>
#include <thread>

namespace warplens::debugger {

Turn Turn::await() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kCheck{10};
  // Longer than a late attach.
  constexpr std::chrono::milliseconds kLongestWait{7000};
  // Threads wait one after another, or all ranks of a job would lose patience at once.
  static std::mutex queue;
  const std::scoped_lock first_in_line(queue);
  Turn turn;
  for (const auto end = Clock::now() + kLongestWait; !turn.try_to_take() && Clock::now() < end;)
    std::this_thread::sleep_for(kCheck);
  return turn;
}

bool Turn::try_to_take() {
  // An abstract socket's name is a lock that needs no file, serves all users and dies with its
  // owner.
  constexpr sockaddr_un kName{AF_UNIX, "\0warplens-debugger-turn"};
  if (!socket_.valid()) socket_ = FileDescriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return ::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&kName), sizeof kName) == 0 ||
         errno != EADDRINUSE;
}

}  // namespace warplens::debugger
