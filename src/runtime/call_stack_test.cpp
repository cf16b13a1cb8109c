#include "runtime/call_stack.h"

#include <fmt/format.h>

#include "runtime/testing/runtime_fixture.h"
#include "support/process.h"
#include "support/testing.h"

namespace warplens::runtime::fake {
namespace {

using ::testing::Contains;
using ::testing::MatchesRegex;
using ::testing::StartsWith;
using trace::StackMode;

/// Runs `call` in a real Python, two functions deep. CDLL releases the GIL, and PyDLL keeps it.
std::string python(StackMode mode, const std::string& call) {
  const std::string script = fmt::format(
      "from ctypes import CDLL, PyDLL; import threading\n"
      "free, held, mode = CDLL('{0}'), PyDLL('{0}'), {1}\n"
      "def inner(): {2}\n"
      "def outer(): inner()\n"
      "outer()\n",
      WARPLENS_STACK_PRINTER, static_cast<int>(mode), call);
  const ProcessOutput run = must(run_tool({"python3", "-c", script}));
  EXPECT_EQ(run.status, 0) << run.err;
  return run.out;
}

const std::string kFrames = "<string>:5 in <module>\n<string>:4 in outer\n<string>:3 in inner\n";

TEST(PythonStack, IsTakenWhenTheThreadHoldsTheGil) {
  EXPECT_EQ(python(StackMode::kAuto, "held.print_stack(mode)"), "pytorch\n" + kFrames);
  EXPECT_THAT(python(StackMode::kBacktrace, "held.print_stack(mode)"),
              AllOf(StartsWith("backtrace\n"), HasSubstr("\nprint_stack+0x")));
}

TEST(PythonStack, OnlyAutoGilTakesTheGil) {
  EXPECT_EQ(python(StackMode::kAutoGil, "free.print_stack(mode)"), "cpython_gil\n" + kFrames);
  EXPECT_THAT(python(StackMode::kAuto, "free.print_stack(mode)"), StartsWith("backtrace\n"));
  EXPECT_EQ(python(StackMode::kPython, "free.print_stack(mode)"), "none\n");
}

TEST(PythonStack, AThreadThatKeepsTheGilCannotHangTheLaunch) {
  EXPECT_THAT(
      python(StackMode::kAutoGil,
             "threading.Thread(target=lambda: (free.wait_for_launch(), held.hog())).start(); "
             "free.print_stack_while_hogged(mode)"),
      StartsWith("backtrace\n"));
}

TEST(CallStack, IdSeparatesFrames) {
  EXPECT_EQ((CallStack{{"ab", "c"}}.id()), 0x20ba9b3025a8b421U);
}

class Stacks : public RuntimeTest {
 protected:
  /// Two launches from one place, then one from another.
  std::vector<std::string> events_of(trace::KernelEvents kind, StackMode mode) {
    settings_.kernel_filters = {"nothing"};
    settings_.kernel_events = kind;
    settings_.cpu_callstack = mode;
    const CUfunction k = kernel("k");
    for (int i = 0; i < 2; ++i) launch({k, &out_});
    launch({k, &out_});
    exit_program();
    return folder_.lines("", "cutracer_kernel_events_");
  }
};

TEST_F(Stacks, ATracesHeaderHoldsTheStack) {
  settings_.cpu_callstack = StackMode::kAuto;
  launch({kernel("k"), &out_});
  synchronize();
  const trace::LaunchInfo info = folder_.traces().at(0).launch;
  EXPECT_EQ(info.cpu_callstack_source, "backtrace");
  EXPECT_THAT(info.cpu_callstack, AllOf(Contains(StartsWith("__libc_start_main+0x")),
                                        Each(MatchesRegex(".+\\+0x[0-9a-f]+ \\(.+\\)"))));
}

TEST_F(Stacks, DedupDefinesEachStackOnceBeforeItsFirstUse) {
  const auto events = events_of(trace::KernelEvents::kDedup, StackMode::kBacktrace);
  const auto definition = MatchesRegex(
      R"(\{"callstack_id":"[0-9a-f]+","frames":\[".*"\],"source":"backtrace","type":"callstack_def"\})");
  const auto use_of = [&](size_t line) {
    return StartsWith(R"({"block":[64,1,1],)" +
                      events.at(line).substr(1, events.at(line).find(',')));
  };
  EXPECT_THAT(events, ElementsAre(definition, use_of(0), use_of(0), definition, use_of(3)));
}

TEST_F(Stacks, DedupWithNoStackGivesNull) {
  EXPECT_THAT(events_of(trace::KernelEvents::kDedup, StackMode::kOff),
              AllOf(SizeIs(3), Each(HasSubstr(R"("callstack_id":null,"grid")"))));
}

TEST_F(Stacks, FullRepeatsTheStack) {
  EXPECT_THAT(events_of(trace::KernelEvents::kFull, StackMode::kAuto),
              AllOf(SizeIs(3), Each(HasSubstr(R"("],"cpu_callstack_source":"backtrace","grid")"))));
}

TEST_F(Stacks, NostackHasNone) {
  EXPECT_THAT(events_of(trace::KernelEvents::kNoStack, StackMode::kAuto),
              AllOf(SizeIs(3), Each(Not(HasSubstr("callstack")))));
}

}  // namespace
}  // namespace warplens::runtime::fake
