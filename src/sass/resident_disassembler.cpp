#include "sass/resident_disassembler.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "sass/server/protocol.h"
#include "sass/word.h"
#include "support/file_descriptor.h"
#include "support/files.h"
#include "support/process.h"

namespace warplens::sass {
namespace {

using Clock = std::chrono::steady_clock;

/// A server may be killed now and then, but one that keeps failing only costs time.
constexpr int kMostFailures = 3;

struct SocketPair {
  FileDescriptor ours;
  FileDescriptor theirs;
};

/// Both ends are invalid on failure.
SocketPair socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) return {};
  return {above_standard_streams(ends[0]), above_standard_streams(ends[1])};
}

/// In a script, the library would be loaded into its interpreter.
bool is_binary(const std::filesystem::path& tool) {
  const FileDescriptor file(::open(tool.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, SELFMAG> magic{};
  return file.valid() && ::read(file.get(), magic.data(), magic.size()) == SELFMAG &&
         std::string_view(magic.data(), magic.size()) == ELFMAG;
}

bool can_be_preloaded(const std::filesystem::path& library) {
  // The loader gives these characters a meaning, and has no way to quote them.
  return library.is_absolute() && library.native().find_first_of(" :$") == std::string::npos &&
         ::access(library.c_str(), R_OK) == 0;
}

/// Such a process would become the server's parent after all.
bool adopts_orphans() {
  int is_subreaper = 0;
  ::prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return is_subreaper != 0 || ::getpid() == 1;
}

/// The socket for its requests. If it fails to start, they fail.
FileDescriptor start_server(const ResidentOptions& options, const Arch& arch) {
  SocketPair requests = socket_pair(SOCK_SEQPACKET);
  if (!requests.theirs.valid()) return {};
  const Result<pid_t> starter =
      start_tool(nvdisasm_command(options.tool, arch, server::kInputName), requests.theirs.get(),
                 {"LD_PRELOAD=" + options.library.native(),
                  fmt::format("{}={}", server::kIdleVariable, options.idle.count())});
  if (!starter.ok()) return {};
  while (::waitpid(*starter, nullptr, 0) < 0 && errno == EINTR) continue;
  return std::move(requests.ours);
}

bool try_send(const FileDescriptor& requests, const server::Request& request) {
  server::Packet packet(request);
  return requests.valid() &&
         ::sendmsg(requests.get(), packet.message(), MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

/// Stops at the mark and not at the end of the stream, which a forked child may be holding open.
std::optional<std::string> read_answer(int answer, Clock::time_point deadline) {
  std::string text;
  std::string block(size_t{64} << 10, '\0');
  while (!text.ends_with(server::kSucceeded)) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left.count() <= 0) return std::nullopt;
    pollfd readable{answer, POLLIN, 0};
    if (::poll(&readable, 1, static_cast<int>(left.count())) <= 0) continue;
    const ssize_t got = ::read(answer, block.data(), block.size());
    if (got <= 0) return std::nullopt;
    text.append(block, 0, static_cast<size_t>(got));
  }
  text.pop_back();
  return text;
}

bool reaches_the_end(std::string_view listing, ByteView code) {
  return listing.rfind(fmt::format("/*{:04x}*/", code.size() - kInstructionBytes)) !=
         std::string_view::npos;
}

class Client {
 public:
  Client(ResidentOptions options, Disassembler fallback)
      : options_(std::move(options)), fallback_(std::move(fallback)) {}

  Result<std::string> listing(const Arch& arch, ByteView code) {
    if (failures_ >= kMostFailures) return fallback_(arch, code);
    if (std::optional<std::string> served = ask(arch, code)) return *std::move(served);
    Result<std::string> listing = fallback_(arch, code);
    if (listing.ok()) ++failures_;  // Otherwise the code is to blame.
    return listing;
  }

 private:
  std::optional<std::string> ask(const Arch& arch, ByteView code) {
    const FileDescriptor input = above_standard_streams(::memfd_create("sass", MFD_CLOEXEC));
    SocketPair answer = socket_pair(SOCK_STREAM);
    if (!input.valid() || !answer.ours.valid() || !write_all(input.get(), code) ||
        !submit(arch, {input.get(), answer.theirs.get()})) {
      return std::nullopt;
    }
    answer.theirs.close();
    const Clock::time_point deadline = Clock::now() + options_.patience;
    std::optional<std::string> listing = read_answer(answer.ours.get(), deadline);
    if (!listing && Clock::now() >= deadline) failures_ = kMostFailures;
    return listing && reaches_the_end(*listing, code) ? listing : std::nullopt;
  }

  bool submit(const Arch& arch, const server::Request& request) {
    const std::lock_guard lock(mutex_);
    FileDescriptor& requests = servers_[arch.sm];
    if (try_send(requests, request)) return true;
    if (adopts_orphans()) return false;
    requests = start_server(options_, arch);
    return try_send(requests, request);
  }

  const ResidentOptions options_;
  const Disassembler fallback_;
  std::atomic<int> failures_ = 0;
  std::mutex mutex_;
  std::map<uint32_t, FileDescriptor> servers_;
};

}  // namespace

Disassembler resident_nvdisasm(ResidentOptions options, Disassembler fallback) {
  if (!is_binary(options.tool) || !can_be_preloaded(options.library)) return fallback;
  return [client = std::make_shared<Client>(std::move(options), std::move(fallback))](
             const Arch& arch, ByteView code) { return client->listing(arch, code); };
}

}  // namespace warplens::sass
