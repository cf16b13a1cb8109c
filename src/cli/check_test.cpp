// Runs `check` and `analyze data-race` as a user would. Shell commands play the processes that use
// the GPU, by leaving journals.
#include <gmock/gmock.h>

#include "report/json.h"
#include "report/read/reader.h"
#include "report/testing.h"
#include "support/process.h"
#include "support/testing.h"
#include "trace/testing.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class InFolder : public testing::Test {
 protected:
  /// Runs a shell line in the test's folder, with warplens on PATH and no inherited settings.
  ProcessOutput shell(const std::string& line) const {
    return must(run_tool({"env", "-i", "-C", folder_.path(), "TMPDIR=" + temporary_.path().native(),
                          std::string("PATH=" WARPLENS_BUILD_DIR "/bin:") + std::getenv("PATH"),
                          "sh", "-c", line}));
  }

  static void expect(const ProcessOutput& run, int status, const std::string& message) {
    EXPECT_EQ(run.status, status) << run.err;
    EXPECT_THAT(run.err, HasSubstr(message));
  }

  const TempFolder folder_;
  const TempFolder temporary_;
};

class CheckCommand : public InFolder {
 protected:
  void SetUp() override {
    put_file(folder_ / "lib.so", "");
    put_file(folder_ / "clean", R"({"count":2,"checked":"k"})");
    put_file(folder_ / "hung", R"({"count":1,"running":"k"})");
    put_file(folder_ / "filtered", R"({"count":5,"skipped":"-k"})");
    put_file(folder_ / "racy",
             R"({"count":4,"finding":)" + report::finding_json(report::sample_race()) + "}");
    const char* script = "#!/bin/sh\nfor f; do cp $f $WARPLENS_RESULTS_DIR/process-$f; done\n";
    fs::permissions(put_file(folder_ / "play", script), fs::perms::owner_all);
  }

  ProcessOutput check(const std::string& arguments) const {
    return shell("exec warplens check --library lib.so " + arguments);
  }
};

TEST_F(CheckCommand, StatusSaysWhatHappened) {
  expect(check("-- ./play clean"), 0, "clean: no races in 2 launches of 1 kernel\n");
  expect(check("-- ./play clean filtered"), 0, "skipped: -k (5 launches)");
  expect(check("-- ./play clean racy"), 1, "error: read-after-write");
  expect(check("-- sh -c './play racy; exit 7'"), 1, "failed with status 7");
  expect(check("-- ./play clean hung"), 3, "unchecked: 1 launch of k");
  expect(check("-- true"), 3, "launched no kernel");
  expect(check("-- ./play filtered"), 3, "the filters");
  expect(check("-- sh -c './play clean; rm -r $WARPLENS_RESULTS_DIR'"), 3, "results were lost");
  expect(check("-- sh -c './play hung; kill -KILL $$'"), 4, "failed with status 137");
  EXPECT_TRUE(fs::is_empty(temporary_.path()));
}

TEST_F(CheckCommand, LeavesStdoutToTheCommandUnlessAsked) {
  const std::string command = " -- sh -c 'echo mine; ./play racy'";
  EXPECT_EQ(check(command).out, "mine\n");
  EXPECT_THAT(check("--format json" + command).out, StartsWith("mine\n{"));
  const auto to_file = check("--format json -o new/r.json" + command);
  EXPECT_EQ(to_file.out, "mine\n");
  expect(to_file, 1, "Output written to new/r.json\nwarplens: 1 error");
  const report::Report written = must(report::parse_report(file_text(folder_ / "new/r.json")));
  EXPECT_EQ(written.findings.at(0).count, 4);
  EXPECT_EQ(written.command_status, 0);
}

TEST_F(CheckCommand, PassesOnASignalAndStillReports) {
  for (const std::string signal : {"INT", "TERM"}) {
    expect(check("-- sh -c './play racy; kill -" + signal + " $PPID; exec sleep 600'"), 1,
           "a signal interrupted the run");
  }
  expect(check("-- sh -c './play clean; trap exit TERM; kill $PPID; while :; do :; done'"), 3,
         "interrupted");
}

TEST_F(CheckCommand, AHangEndsAllThatTheCommandStartedAndNothingElse) {
  put_file(folder_ / "stuck",
           R"({"count":1,"finding":)" + report::finding_json(report::sample_hang()) + "}");
  put_file(folder_ / "job",
           "(setsid sh -c 'trap \"\" TERM; echo $$ >orphan; exec sleep 600' &)\n"
           "until [ -s orphan ]; do :; done\n"
           "./play stuck; : >$WARPLENS_RESULTS_DIR/hung; sleep 600; echo went on");
  const auto run = shell(
      "sleep 600 >/dev/null 2>&1 & echo $! >bystander; "
      "exec warplens check --library lib.so -- sh job");
  expect(run, 1, "a kernel HUNG");
  EXPECT_THAT(run.out + run.err, AllOf(Not(HasSubstr("went on")), Not(HasSubstr("failed"))));
  EXPECT_NE(shell("kill -0 $(cat orphan)").status, 0);
  EXPECT_EQ(shell("kill $(cat bystander)").status, 0);
}

/// The shell that becomes `check` has a child, which leaves an orphan once the command runs.
class CheckWithInheritedChild : public CheckCommand {
 protected:
  ProcessOutput run_job(const std::string& rest) const {
    put_file(folder_ / "earlier",
             "echo $$ >child; until [ -e started ]; do sleep 0.01; done\n"
             "(sleep 90 & echo $! >stranger); : >orphaned; exec sleep 90\n");
    put_file(folder_ / "job", ": >started; until [ -e orphaned ]; do sleep 0.01; done\n" + rest);
    return shell(
        "timeout -s KILL 30 sh -c "
        "'sh earlier >/dev/null 2>&1 & exec warplens check --library lib.so -- sh job'");
  }

  /// Returns whether it was still running.
  bool end_process_in(const std::string& file) const {
    return shell("p=$(cat " + file + ") && grep -q '^State:.[RS]' /proc/$p/status && kill $p")
               .status == 0;
  }
};

TEST_F(CheckWithInheritedChild, AHangEndsTheCommandsOrphanButNeitherTheChildNorItsOrphan) {
  put_file(folder_ / "stuck",
           R"({"count":1,"finding":)" + report::finding_json(report::sample_hang()) + "}");
  expect(run_job("(setsid sleep 90 >/dev/null 2>&1 & echo $! >own)\n"
                 "./play stuck; : >$WARPLENS_RESULTS_DIR/hung; sleep 90"),
         1, "a kernel HUNG");
  EXPECT_FALSE(end_process_in("own"));
  EXPECT_TRUE(end_process_in("child"));
  EXPECT_TRUE(end_process_in("stranger"));
}

TEST_F(CheckWithInheritedChild, ACleanRunWaitsForNeitherTheChildNorItsOrphan) {
  expect(run_job("./play clean"), 0, "clean: no races");
  EXPECT_TRUE(end_process_in("child"));
  EXPECT_TRUE(end_process_in("stranger"));
}

TEST_F(CheckCommand, InheritsNothingThatNarrows) {
  const auto run = shell(
      "KERNEL_FILTERS=a WARPLENS_CTAS=0 WARPLENS_THREADS=2 warplens check --library lib.so "
      "--memory shared --save-traces out -- WARPLENS_SKIP=9 env");
  expect(run, 3, "Warning: check ignores KERNEL_FILTERS; use --kernel-filters\n");
  EXPECT_THAT(run.out, AllOf(Not(HasSubstr("FILTERS")), Not(HasSubstr("CTAS")),
                             Not(HasSubstr("SKIP")), HasSubstr("WARPLENS_THREADS=2\n"),
                             HasSubstr("WARPLENS_MEMORY=shared\n"), HasSubstr("FORMAT=wlt\n"),
                             HasSubstr("TRACES=" + (folder_ / "out\n").native())));
}

TEST_F(CheckCommand, SuppressesAndMergesRacecheck) {
  put_file(folder_ / "rules", "kernel=gemm\n");
  put_file(folder_ / "log",
           "========= Error: Race reported between Write access at f+0x10 in a.cu:1\n"
           "=========     and Read access at f+0x20 in a.cu:2 [3 hazards]\n");
  expect(check("--suppress rules -- ./play clean racy"), 0, "1 suppressed");
  expect(check("--sanitizer-log log -- ./play clean"), 1, "error: racecheck in f");
}

TEST_F(CheckCommand, RefusesBeforeRunningAnything) {
  put_file(folder_ / "rules", "kernel=gemm\n");
  expect(check(""), 2, "no command to check");
  expect(check("-- no-such-program"), 2, "No such file");
  expect(check("--supress a -- touch ran"), 2, "did you mean --suppress?");
  expect(check("--memory sharde -- touch ran"), 2, "did you mean 'shared'?");
  expect(check("--suppress clean -- touch ran"), 2, "clean:1: ");
  expect(check("--sanitizer-log '' -- touch ran"), 2, "empty");
  expect(check("--sanitizer-log absent -- touch ran"), 2, "absent");
  expect(check("-o lib.so/x -- touch ran"), 2, "cannot write lib.so/x");
  expect(check("-o . -- touch ran"), 2, "it is a folder");
  expect(check("--suppress rules -o ./rules -- touch ran"), 2, "would overwrite an input");
  expect(check("-o play -- touch ran play"), 2, "would overwrite an input");
  EXPECT_FALSE(fs::exists(folder_ / "ran"));
}

TEST_F(CheckCommand, ARuntimeThatCannotStartIsUnchecked) {
  put_file(folder_ / "init.py",
           "import ctypes, os\n"
           "ctypes.CDLL(os.environ['CUDA_INJECTION64_PATH']).InitializeInjection()\n");
  expect(shell("warplens check -- sh -c './play clean; WARPLENS_THREADS=x python3 init.py'"), 3,
         "unchecked: the runtime could not start: WARPLENS_THREADS");
}

class AnalyzeRaces : public InFolder {
 protected:
  void SetUp() override { fs::copy(WARPLENS_SOURCE_DIR "/src/trace/testdata", folder_.path()); }
};

TEST_F(AnalyzeRaces, ChecksEachTraceOfAFolderOnce) {
  const auto run = shell(
      "mkdir d; for i in 1 2 3 4 5; do cp v1.wlt d/kernel_$i.wlt; done; "
      "warplens analyze data-race d d/kernel_1.wlt --memory shared -f json");
  const report::Report found = must(report::parse_report(run.out));
  EXPECT_EQ(run.status, static_cast<int>(found.exit_status()));
  EXPECT_EQ(found.launches, 5);
  EXPECT_EQ(found.skipped.at(0).count, 5);
  EXPECT_EQ(found.command_status, std::nullopt);
}

TEST_F(AnalyzeRaces, ACutTraceIsUncheckedAndADamagedOneIsBadInput) {
  const auto cut = shell("head -c -9 v1.wlt | warplens analyze data-race -");
  EXPECT_EQ(cut.status, 3) << cut.err;
  EXPECT_THAT(cut.out, HasSubstr("unchecked: "));
  const auto damaged =
      shell("echo '{]' > bad.ndjson; warplens analyze data-race bad.ndjson v1.wlt");
  expect(damaged, 2, "bad.ndjson:1");
  EXPECT_THAT(damaged.out, AllOf(HasSubstr("unchecked: bad.ndjson"), HasSubstr("in 1 launch")));
  expect(shell("mkdir empty; warplens analyze data-race empty"), 2, "holds no trace");
  expect(shell("warplens analyze data-race v1.wlt --memory local"), 2, "--memory: unknown");
}

using Files = AnalyzeRaces;

TEST_F(Files, NoAnalyzerOverwritesAnInput) {
  const std::string before = file_text(folder_ / "v1.ndjson");
  for (const std::string words :
       {"tma v1.ndjson -o v1.ndjson", "mma . -o v1.ndjson",
        "warp-summary - -o v1.ndjson <v1.ndjson", "data-race v1.ndjson -o v1.ndjson.manifest.json",
        "ipc --chrome-trace v1.ndjson --cutracer-trace v1.wlt -o ./v1.ndjson"}) {
    expect(shell("warplens analyze " + words), 2, "would overwrite an input");
  }
  EXPECT_EQ(file_text(folder_ / "v1.ndjson"), before);
}

TEST_F(Files, ConvertWritesToStdoutAndCreatesFolders) {
  EXPECT_EQ(shell("warplens convert v1.ndjson - --format ndjson").out,
            file_text(folder_ / "v1.ndjson"));
  EXPECT_FALSE(fs::exists(folder_ / "-"));
  expect(shell("warplens convert v1.ndjson a/b/t.wlt"), 0, "written to a/b/t.wlt");
}

TEST_F(Files, GzipAndElfAreNamed) {
  expect(shell("gzip -c v1.ndjson | warplens query -"), 1, "compressed with gzip");
  expect(shell("warplens info /bin/sh"), 1, "a cubin or a program");
}

TEST_F(Files, ValidateSaysThatAWltFileIsIncomplete) {
  const auto writer = trace::sample_writer(folder_ / "t.wlt", trace::Format::kWlt);
  trace::write_batch(*writer, trace::sample_batch());
  must(writer->finish({trace::Outcome::State::kIncomplete, "the device faulted"}));
  expect(shell("warplens validate t.wlt"), 0, "t.wlt is incomplete: the device faulted");
  EXPECT_EQ(shell("warplens validate v1.wlt").err, "");
}

}  // namespace
}  // namespace warplens::cli
