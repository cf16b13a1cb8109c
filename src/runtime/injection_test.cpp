// These change the process for good, so each runs in a child.
#include "runtime/injection.h"

#include <dlfcn.h>
#include <sys/wait.h>

#include "runtime/testing/runtime_fixture.h"
#include "support/process.h"
#include "support/text.h"

namespace warplens::runtime::fake {
namespace {

using ::testing::ExitedWithCode;

template <typename T>
T& fake_cupti_variable(const char* name) {
  return *static_cast<T*>(::dlsym(::dlopen(WARPLENS_FAKE_CUPTI, RTLD_NOW), name));
}

class InjectionDeathTest : public ::testing::Test {
 protected:
  /// Prints the error, as the library's entry point does.
  void inject_through(const std::vector<std::filesystem::path>& libraries) {
    fake_cupti_variable<void (*)(CUpti_CallbackDomain, CUpti_CallbackId, bool)>("fake_on_enable") =
        [](CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
          Cuda::get().enable(domain, id, on);
        };
    cuda_.emplace().subscribe(
        [](CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
          fake_cupti_variable<CUpti_CallbackFunc>("fake_subscriber")(nullptr, domain, id, data);
        });
    const Status injected = inject({Cuda::driver(),
                                    std::make_unique<FakeRewriter>(rewrites_),
                                    {.modes = {trace::Mode::kRegTrace},
                                     .output_dir = folder_.path(),
                                     .writer = {trace::Format::kWlt}}},
                                   libraries);
    if (!injected.ok()) print_message(injected.error().message());
  }

  void fork_during_a_launch_and_exit() {
    inject_through({"/absent/libcupti.so", WARPLENS_FAKE_CUPTI});
    launch({get_function(load_module("kernel waiter 16"), "waiter"), &out_});
    const pid_t child = ::fork();
    if (child == 0) std::exit(0);
    int status = -1;
    ::waitpid(child, &status, 0);
    std::atomic_ref(out_).store(1);
    std::exit(status == 0 ? 0 : 1);
  }

  void synchronize_and_vanish() {
    inject_through({WARPLENS_FAKE_CUPTI});
    launch({get_function(load_module("kernel k 16"), "k"), &out_});
    ::_exit(synchronize());
  }

  void inject_and_exit(const std::filesystem::path& library, int times) {
    for (int i = 0; i < times; ++i) inject_through({library});
    ::_exit(0);
  }

  Folder folder_;
  std::optional<Cuda> cuda_;
  std::atomic<int> rewrites_ = 0;
  uint32_t out_ = 0;
};

TEST_F(InjectionDeathTest, ForkedChildLeavesTheParentsTracesToTheParentsExit) {
  EXPECT_EXIT(fork_during_a_launch_and_exit(), ExitedWithCode(0), "^$");
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
  EXPECT_THAT(folder_.lines("LAUNCH"), SizeIs(1));
  EXPECT_THAT(folder_.lines("torch.profiler"), SizeIs(1));
}

TEST_F(InjectionDeathTest, NothingIsLostWithoutExitHandlersAfterASynchronize) {
  EXPECT_EXIT(synchronize_and_vanish(), ExitedWithCode(0), "^$");
  EXPECT_THAT(folder_.summaries(), ElementsAre(kWhole));
  EXPECT_THAT(folder_.lines("LAUNCH"), SizeIs(1));
}

TEST_F(InjectionDeathTest, MissingCuptiNamesTheRemedyAndLeavesNoFiles) {
  EXPECT_EXIT(inject_and_exit("/absent/libcupti.so", 1), ExitedWithCode(0),
              "no usable CUPTI.*/absent/libcupti.so.*pip install.*WARPLENS_CUPTI");
  EXPECT_THAT(folder_.files(""), IsEmpty());
}

TEST_F(InjectionDeathTest, OtherLibraryIsNotTakenForCupti) {
  EXPECT_EXIT(inject_and_exit("libm.so.6", 1), ExitedWithCode(0), "libm.so.6 is not CUPTI");
}

TEST_F(InjectionDeathTest, TakenCuptiNamesTheRemedy) {
  EXPECT_EXIT(inject_and_exit(WARPLENS_FAKE_CUPTI, 2), ExitedWithCode(0),
              "another tool already uses CUPTI.*run without");
}

void initialize_twice_with_a_bad_setting() {
  ::setenv("WARPLENS_INSTRUMENT", "reg_trce", 1);
  const auto initialize = reinterpret_cast<int (*)()>(
      ::dlsym(::dlopen(WARPLENS_INJECTION, RTLD_NOW), "InitializeInjection"));
  ::_exit(initialize() + initialize());
}

TEST(LibraryDeathTest, BadSettingGivesOneMessageAndTheProgramGoesOn) {
  EXPECT_EXIT(initialize_twice_with_a_bad_setting(), ExitedWithCode(2),
              "^warplens: nothing will be traced: [^\n]*reg_trce[^\n]*\n$");
}

/// The last word of each line that holds `mark`.
std::vector<std::string> listed(const std::vector<std::string>& command, std::string_view mark) {
  const std::string output = run_tool(command)->out;
  std::vector<std::string> words;
  for (const std::string_view line : split_list(output, '\n')) {
    if (line.find(mark) != line.npos) words.emplace_back(split_list(line, ' ').back());
  }
  return words;
}

TEST(Library, ExportsOnlyItsEntryPoints) {
  EXPECT_THAT(
      listed({WARPLENS_NM, "-D", "--defined-only", WARPLENS_INJECTION}, ""),
      ElementsAre("InitializeInjection", "InitializeInjectionNvtx2", "warplens_begin",
                  "warplens_end", "warplens_prepare", "warplens_trace_path", "warplens_wait"));
}

TEST(Library, NeedsOnlyGlibcAndIsNeverUnloaded) {
  const std::vector<std::string> readelf{WARPLENS_READELF, "-d", WARPLENS_INJECTION};
  EXPECT_THAT(listed(readelf, "(NEEDED)"),
              AllOf(Not(IsEmpty()),
                    Each(::testing::ContainsRegex("^.(lib(c|m|dl|pthread|rt)\\.so|ld-linux)"))));
  EXPECT_THAT(listed(readelf, "NODELETE"), SizeIs(1));
}

}  // namespace
}  // namespace warplens::runtime::fake
