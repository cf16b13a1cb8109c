#include "sass/resident_disassembler.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <csignal>
#include <future>
#include <thread>

#include "cubin/functions.h"
#include "kernels/cubins.h"
#include "support/file_descriptor.h"
#include "support/files.h"

namespace warplens::sass {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::IsEmpty;
using testing::must;

const fs::path kBuild = WARPLENS_BUILD_DIR;
const Bytes kTwoWords(2 * kInstructionBytes);
constexpr std::string_view kTwoNops = "/*0000*/ NOP;\n/*0010*/ NOP;\n";

class Resident : public ::testing::Test {
 protected:
  Resident() {
    fs::create_directories(folder_);
    // A name of its own tells this test's servers from any others.
    fs::create_symlink(kBuild / "tests/odd_nvdisasm", options_.tool);
  }
  ~Resident() override {
    ::unsetenv("ODD_HABIT");
    EXPECT_TRUE(servers_end());
    fs::remove_all(folder_);
  }

  Disassembler make() {
    return resident_nvdisasm(options_, [this](const Arch&, ByteView) -> Result<std::string> {
      ++fallbacks_;
      if (fallback_fails_) return Error{"bad code"};
      return std::string("fallback");
    });
  }

  std::string ask(const Disassembler& disassembler) const {
    return must(disassembler(arch_, kTwoWords));
  }

  std::vector<pid_t> servers() const {
    std::vector<pid_t> found;
    for (const fs::path& process : fs::directory_iterator("/proc")) {
      const Result<Bytes> command = read_file(process / "cmdline", 1 << 20);
      if (command.ok() && text_of(*command).starts_with(options_.tool.native() + '\0')) {
        found.push_back(std::stoi(process.filename()));
      }
    }
    return found;
  }

  bool comes_down_to(size_t count) const {
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (servers().size() > count && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(5ms);
    }
    return servers().size() == count;
  }
  bool servers_end() const { return comes_down_to(0); }

  const Arch arch_ = must(find_arch(90));
  const fs::path folder_ =
      fs::path(::testing::TempDir()) / ("warplens-resident-" + std::to_string(::getpid()));
  ResidentOptions options_{folder_ / "nvdisasm", kBuild / "lib" / kServerLibraryName};
  std::atomic<int> fallbacks_ = 0;
  bool fallback_fails_ = false;
};

TEST_F(Resident, ListsWhatNvdisasmDoesAloneForEveryArchitectureAndFromManyThreads) {
  options_.tool = WARPLENS_NVDISASM;
  {
    const Disassembler resident = make();
    for (const Arch& arch : supported_archs()) {
      const Bytes image = testing::test_cubin("calls", arch);
      const cubin::ElfFile file = must(cubin::ElfFile::parse(image));
      std::vector<std::pair<ByteView, std::future<Result<std::string>>>> asked;
      for (const cubin::Function& function : cubin::list_functions(file)) {
        const ByteView code = file.content(function.section);
        asked.emplace_back(code, std::async(std::launch::async, resident, arch, code));
      }
      ASSERT_GT(asked.size(), 1U);
      for (auto& [code, listing] : asked) {
        EXPECT_EQ(must(listing.get()), must(testing::disassembler()(arch, code))) << arch.sm;
      }
    }
    EXPECT_EQ(fallbacks_, 0);
    EXPECT_EQ(must(resident(arch_, Bytes(kInstructionBytes, 0xff))), "fallback");
  }
  options_.tool = folder_ / "nvdisasm";  // Other tests may be running the real one.
}

TEST_F(Resident, StartsOneServerWhenFirstAskedAndEndsItWithItself) {
  const Disassembler resident = make();
  EXPECT_THAT(servers(), IsEmpty());
  EXPECT_EQ(ask(resident), kTwoNops);
  ASSERT_TRUE(comes_down_to(1));
  const std::vector<pid_t> first = servers();
  EXPECT_EQ(ask(resident), kTwoNops);
  ASSERT_TRUE(comes_down_to(1));
  EXPECT_EQ(servers(), first);
}

TEST_F(Resident, IsNotOurChildAndHoldsNoneOfOurFiles) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_NONBLOCK), 0);
  const FileDescriptor reader(ends[0]);
  FileDescriptor writer(ends[1]);
  const Disassembler resident = make();
  EXPECT_EQ(ask(resident), kTwoNops);
  writer.close();
  char byte = 0;
  EXPECT_EQ(::read(reader.get(), &byte, 1), 0);
  EXPECT_EQ(::waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(Resident, ServerOfAKilledProcessEnds) {
  const auto ask_and_die = [&] {
    const Disassembler resident = make();
    if (ask(resident) == kTwoNops) std::raise(SIGKILL);
  };
  EXPECT_EXIT(ask_and_die(), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(servers_end());
}

TEST_F(Resident, ServesAProgramWithNoStandardStreamsThatIgnoresItsChildren) {
  const auto ask_and_exit = [&] {
    std::signal(SIGCHLD, SIG_IGN);
    for (int stream = 0; stream <= STDERR_FILENO; ++stream) ::close(stream);
    const Disassembler resident = make();
    ::_exit(ask(resident) == kTwoNops && ::open("/dev/null", O_RDONLY) == 0 ? 0 : 1);
  };
  EXPECT_EXIT(ask_and_exit(), ::testing::ExitedWithCode(0), "");
}

TEST_F(Resident, ProgramThatAdoptsOrphansGetsNoServer) {
  const auto ask_and_exit = [&] {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    ::_exit(ask(make()) == "fallback" ? 0 : 1);
  };
  EXPECT_EXIT(ask_and_exit(), ::testing::ExitedWithCode(0), "");
}

TEST_F(Resident, IdleServerEndsAndAnotherTakesOver) {
  options_.idle = 20ms;
  const Disassembler resident = make();
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(ask(resident), kTwoNops);
    EXPECT_TRUE(servers_end());
  }
}

TEST_F(Resident, KilledServerIsReplaced) {
  const Disassembler resident = make();
  ask(resident);
  ASSERT_TRUE(comes_down_to(1));
  ::kill(servers().at(0), SIGKILL);
  ASSERT_TRUE(servers_end());
  ask(resident);  // It may reach the socket before the dying server has closed it.
  EXPECT_EQ(ask(resident), kTwoNops);
}

TEST_F(Resident, ToolWithOtherHabitsIsGivenUp) {
  for (const char* habit : {"opens once", "opens three times", "lists its first reading",
                            "has a thread", "fails", "is killed"}) {
    SCOPED_TRACE(habit);
    ::setenv("ODD_HABIT", habit, 1);
    const Disassembler resident = make();
    for (int round = 0; round < 3; ++round) EXPECT_EQ(ask(resident), "fallback");
    ::unsetenv("ODD_HABIT");
    EXPECT_EQ(ask(resident), "fallback");
  }
}

TEST_F(Resident, SilentServerIsGivenUpAtOnce) {
  options_.patience = 50ms;
  ::setenv("ODD_HABIT", "stalls", 1);
  const Disassembler resident = make();
  EXPECT_EQ(ask(resident), "fallback");
  EXPECT_EQ(ask(resident), "fallback");
  EXPECT_LE(servers().size(), 2U);  // The server, and its copy for the first request.
}

TEST_F(Resident, BadCodeGetsTheFallbacksErrorAndIsNotHeldAgainstTheServer) {
  const Disassembler resident = make();
  fallback_fails_ = true;
  for (int round = 0; round < 5; ++round) EXPECT_EQ(resident(arch_, {}).error().what, "bad code");
  EXPECT_EQ(ask(resident), kTwoNops);
}

TEST_F(Resident, UnusableLibraryLeavesItToTheFallback) {
  fs::create_symlink(options_.library, folder_ / "with space.so");
  ASSERT_TRUE(write_file_atomically(folder_ / "damaged.so", Bytes(100)).ok());
  for (const char* name : {"absent.so", "with space.so", "damaged.so"}) {
    options_.library = folder_ / name;
    EXPECT_EQ(ask(make()), "fallback") << name;
  }
}

TEST_F(Resident, ScriptIsNeverMadeAServer) {
  options_.tool = folder_ / "script";
  const std::string text = "#!/bin/sh\ntouch '" + (folder_ / "ran").native() + "'\n";
  ASSERT_TRUE(write_file_atomically(options_.tool, warplens::bytes_of(text)).ok());
  fs::permissions(options_.tool, fs::perms::owner_all);
  EXPECT_EQ(ask(make()), "fallback");
  EXPECT_FALSE(fs::exists(folder_ / "ran"));
}

}  // namespace
}  // namespace warplens::sass
