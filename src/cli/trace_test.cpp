// Runs `warplens trace` as a user would.
#include <gmock/gmock.h>

#include <csignal>

#include "support/process.h"
#include "support/testing.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

class TraceCommand : public testing::Test {
 protected:
  void SetUp() override { put_file(folder_ / "lib.so", ""); }

  /// Runs a shell line in the test's folder, with warplens on PATH and no inherited settings.
  ProcessOutput shell(const std::string& line) const {
    return must(run_tool({"env", "-i", "-C", folder_.path(),
                          std::string("PATH=" WARPLENS_BUILD_DIR "/bin:") + std::getenv("PATH"),
                          "sh", "-c", line}));
  }

  ProcessOutput trace(const std::string& arguments) const {
    return shell("exec warplens trace --library lib.so " + arguments);
  }

  /// The warnings for a command that starts with a stand-in for `launcher`.
  std::string warnings_for(const std::string& launcher, const std::string& rest) const {
    fs::permissions(put_file(folder_ / launcher, "#!/bin/sh\n"), fs::perms::owner_all);
    const auto run = trace("--mirror-log off -- ./" + launcher + " " + rest);
    EXPECT_EQ(run.status, 0) << run.err;
    return run.err;
  }

  static void expect_failure(const ProcessOutput& run, int status, const std::string& message) {
    EXPECT_EQ(run.status, status) << run.err;
    EXPECT_THAT(run.err, AllOf(StartsWith("Error: "), HasSubstr(message)));
  }

  const TempFolder folder_;
};

TEST_F(TraceCommand, SetsOnlyWhatWasGiven) {
  const auto run = trace(
      "-i reg_trace -o a/b --no-dump-cubin -- X=1 sh -c 'env | grep -E \"^(WARP|CUDA|NVTX|X=)\" | "
      "sed \"s/_NS=[0-9][0-9]*/_NS/\" | sort'");
  const std::string here = folder_.path();
  EXPECT_EQ(run.out, "CUDA_INJECTION64_PATH=" + here +
                         "/lib.so\nWARPLENS_DUMP_CUBIN=0\nWARPLENS_INSTRUMENT=reg_trace\n"
                         "WARPLENS_OUTPUT_DIR=" +
                         here + "/a/b\nWARPLENS_RUN_START_NS\nX=1\n");
  EXPECT_TRUE(fs::is_directory(folder_ / "a/b"));
  EXPECT_EQ(trace("--cache-dir off -- printenv WARPLENS_CACHE_DIR").out, "off\n");
  EXPECT_EQ(trace("--dump-cubin -- printenv WARPLENS_DUMP_CUBIN").out, "1\n");
  EXPECT_EQ(trace("--nvtx-range step -- printenv NVTX_INJECTION64_PATH").out, here + "/lib.so\n");
}

TEST_F(TraceCommand, BannerLeavesStdoutToTheProgramUnlessAsked) {
  const std::string rule = std::string(60, '=') + "\n";
  const std::string banner =
      rule + "CUTracer Configuration:\n  CUDA_INJECTION64_PATH = " + (folder_ / "lib.so").native() +
      "\n  CUTRACER_INSTRUMENT = reg_trace\n" + rule + "Running: echo 'a b' 'it'\\''s'\n" + rule;
  const auto run = trace("-i reg_trace -- echo 'a b' \"it's\"");
  EXPECT_EQ(run.err, banner);
  EXPECT_EQ(run.out, "a b it's\n");
  EXPECT_THAT(trace("--mirror-log stdout -- echo x").out,
              AllOf(StartsWith(rule), testing::EndsWith(rule + "x\n")));
  EXPECT_EQ(trace("--mirror-log off -- true").err, "");
}

TEST_F(TraceCommand, AnAssignmentBeatsAFlagUnderEitherName) {
  EXPECT_THAT(trace("-i reg_trace -- CUTRACER_INSTRUMENT=opcode_only true").err,
              HasSubstr("CUTRACER_INSTRUMENT = opcode_only\n"));
}

TEST_F(TraceCommand, AnOrdinaryHangScriptRunsWithoutWarnings) {
  const auto run = trace(
      "-a deadlock_detection --channel-records 1 --no-data-timeout-s 15 --delay-warpgroup-ids -1 "
      "-- echo ran");
  EXPECT_EQ(run.out, "ran\n");
  EXPECT_THAT(run.err, testing::Not(HasSubstr("Warning")));
}

TEST_F(TraceCommand, LeavesTheCommandsWordsAlone) {
  EXPECT_EQ(trace("-- printf '<%s>' -i info '' 'a b' -- '|'").out, "<-i><info><><a b><--><|>");
  EXPECT_EQ(trace("printf '<%s>' -i info --help -- x").out, "<-i><info><--help><--><x>");
}

TEST_F(TraceCommand, PassesOnStatusAndSignals) {
  EXPECT_EQ(trace("-- sh -c 'exit 42'").status, 42);
  EXPECT_EQ(trace("-- sh -c 'kill -TERM $$'").status, 128 + SIGTERM);
}

TEST_F(TraceCommand, FindsTheLibraryBesideItsRealExecutable) {
  put_file(folder_ / "install/lib/libwarplens.so", "");
  fs::create_directory(folder_ / "install/bin");
  fs::copy(WARPLENS_BUILD_DIR "/bin/warplens", folder_ / "install/bin");
  fs::create_symlink("install/bin/warplens", folder_ / "link");
  EXPECT_EQ(shell("./link trace -- printenv CUDA_INJECTION64_PATH").out,
            (folder_ / "install/lib/libwarplens.so\n").native());
}

TEST_F(TraceCommand, WarnsOfLaunchersThatScrubTheEnvironment) {
  const auto warning = StartsWith("Warning: ");
  EXPECT_THAT(warnings_for("buck2", "test //a:b"), AllOf(warning, HasSubstr("buck2 run")));
  EXPECT_THAT(warnings_for("bazel", "--batch test //a:b"), warning);
  EXPECT_THAT(warnings_for("sudo", "app -E"), AllOf(warning, HasSubstr("sudo warplens")));
  EXPECT_THAT(warnings_for("env", "-i app"), warning);
  EXPECT_THAT(warnings_for("time", "env - app"), warning);
  EXPECT_THAT(warnings_for("srun", "--export=NONE app"), warning);
  EXPECT_THAT(warnings_for("docker", "run image"), warning);
  EXPECT_EQ(warnings_for("buck2", "run //a:b -- test"), "");
  EXPECT_EQ(warnings_for("sudo", "-E app"), "");
  EXPECT_EQ(warnings_for("env", "A=1 app -i"), "");
}

TEST_F(TraceCommand, RefusesBeforeRunningAnything) {
  expect_failure(trace("-i reg -- touch ran"), 2,
                 "--instrument: unknown mode 'reg'; did you mean 'reg_trace'?");
  expect_failure(trace("-a random_delay -- touch ran"), 2, "needs a delay above 0");
  expect_failure(trace("-- TOOL_VERBOSE=loud touch ran"), 2, "TOOL_VERBOSE: 'loud' is not");
  expect_failure(trace("--kernel-filter=a -- touch ran"), 2, "did you mean --kernel-filters?");
  expect_failure(trace("--fast -- touch ran"), 2, "'--fast' is an option of check, not of trace");
  expect_failure(trace("-- -i reg_trace touch ran"), 2, "put it before the --");
  expect_failure(trace("-o lib.so/x -- touch ran"), 1, "cannot create lib.so/x");
  expect_failure(trace("-i reg_trace"), 2, "no command to trace");
  expect_failure(trace("-o made -- no-such-program"), 127, "no-such-program: No such file");
  expect_failure(trace("-- 'touch ran'"), 127, "sh -c");
  expect_failure(trace("-- lib.so"), 127, "write ./lib.so");
  expect_failure(trace("-- ./lib.so"), 126, "Permission denied");
  expect_failure(trace("--trace-format clp -- PATH=/absent /bin/touch ran"), 1, "clp-s");
  expect_failure(trace("--nvtx-range a -- NVTX_INJECTION64_PATH=x.so touch ran"), 1,
                 "NVTX_INJECTION64_PATH is already set");
  expect_failure(shell("warplens trace --cutracer-so none.so -- touch ran"), 1, "no library at");
  expect_failure(shell("CUDA_INJECTION64_PATH=x.so warplens trace -- touch ran"), 1,
                 "CUDA_INJECTION64_PATH is already set to x.so");
  EXPECT_FALSE(fs::exists(folder_ / "ran"));
  EXPECT_FALSE(fs::exists(folder_ / "made"));
}

}  // namespace
}  // namespace warplens::cli
