// libwarplens-nvdisasm.so, which is preloaded into one nvdisasm to make it a server.
//
// nvdisasm opens its input to see whether it is an ELF file, takes a third of a second to start,
// and opens it again to read it. That second fopen waits for requests here, and returns in a forked
// copy for each. On any surprise the process just ends, and the client runs nvdisasm as usual.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "sass/server/protocol.h"

namespace warplens::sass::server {
namespace {

constexpr int kRequests = STDERR_FILENO + 1;
/// Long after its client has given up. No signal from the terminal would end a copy that is stuck.
constexpr unsigned kLongestListingSeconds = 120;

int idle_ms = 0;
int times_opened = 0;
bool is_answering = false;

void require(bool condition) {
  if (!condition) ::_exit(EXIT_FAILURE);
}

/// For the folders of /proc whose entries are numbers. `visit` also gets the folder's descriptor.
template <typename Visit>
void for_each_number(const char* path, Visit visit) {
  DIR* folder = ::opendir(path);
  if (folder == nullptr) ::_exit(EXIT_FAILURE);
  while (const dirent* entry = ::readdir(folder)) {
    if (entry->d_name[0] == '.') continue;
    visit(static_cast<int>(std::strtol(entry->d_name, nullptr, 10)), ::dirfd(folder));
  }
  ::closedir(folder);
}

/// A pipe, a lock or a folder that stayed open here could keep the program or its user waiting.
void let_go_of_the_program() {
  require(::dup2(STDIN_FILENO, kRequests) == kRequests &&
          ::fcntl(kRequests, F_SETFD, FD_CLOEXEC) == 0 && ::chdir("/") == 0);
  const int nothing = ::open("/dev/null", O_RDWR);
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    require(::dup2(nothing, stream) == stream);
  }
  for_each_number("/proc/self/fd", [](int descriptor, int folder) {
    if (descriptor > kRequests && descriptor != folder) ::close(descriptor);
  });
}

void end_answer(int status, void*) {
  if (!is_answering || status != 0 || std::fflush(stdout) != 0 || std::ferror(stdout) != 0) return;
  require(::write(STDOUT_FILENO, &kSucceeded, 1) == 1);
}

[[gnu::constructor]] void detach() {
  const char* idle = std::getenv(kIdleVariable);
  if (idle == nullptr) return;
  idle_ms = static_cast<int>(std::strtol(idle, nullptr, 10));
  ::unsetenv("LD_PRELOAD");
  let_go_of_the_program();
  // As an orphan, it is not seen by a program that waits for its own children.
  if (::fork() != 0) ::_exit(EXIT_SUCCESS);
  require(::on_exit(end_answer, nullptr) == 0);
}

/// Not an ELF file, and too short to be an instruction, so it can never pass for a request's code.
int placeholder() {
  const int file = ::memfd_create("placeholder", 0);
  require(::ftruncate(file, 1) == 0);
  return file;
}

/// Returns only in a copy, with the code that it is to list.
int serve() {
  int threads = 0;
  for_each_number("/proc/self/task", [&](int, int) { ++threads; });
  require(threads == 1);  // A copy would lack the others.
  std::signal(SIGCHLD, SIG_IGN);
  while (true) {
    pollfd requests{kRequests, POLLIN, 0};
    // What is already queued is still served, and a later request fails to be sent.
    if (::poll(&requests, 1, idle_ms) == 0) require(::shutdown(kRequests, SHUT_RD) == 0);
    Packet packet;
    if (::recvmsg(kRequests, packet.message(), 0) <= 0) ::_exit(EXIT_SUCCESS);
    const Request request = packet.request();
    require(request.code >= 0);
    if (::fork() == 0) {
      ::close(kRequests);
      require(::dup2(request.answer, STDOUT_FILENO) == STDOUT_FILENO &&
              ::lseek(request.code, 0, SEEK_SET) == 0);
      is_answering = true;
      ::alarm(kLongestListingSeconds);
      return request.code;
    }
    ::close(request.code);
    ::close(request.answer);
  }
}

FILE* open_input(const char* mode) {
  require(++times_opened <= 2);
  return ::fdopen(times_opened == 1 ? placeholder() : serve(), mode);
}

}  // namespace
}  // namespace warplens::sass::server

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] FILE* fopen(const char* path, const char* mode) {
  using namespace warplens::sass::server;
  if (std::strcmp(path, kInputName) == 0) return open_input(mode);
  return reinterpret_cast<decltype(&fopen)>(::dlsym(RTLD_NEXT, "fopen"))(path, mode);
}
