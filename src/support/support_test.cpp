#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <csignal>

#include "support/cuda_tools.h"
#include "support/demangle.h"
#include "support/file_descriptor.h"
#include "support/json_text.h"
#include "support/process.h"
#include "support/progress.h"
#include "support/testing.h"
#include "support/text.h"

namespace warplens {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ReadFile, RefusesMoreThanItsLimit) {
  const TempFolder folder;
  const fs::path path = put_file(folder / "five", "12345");
  EXPECT_EQ(must(read_file(path, 5)).size(), 5U);
  EXPECT_THAT(error_of(read_file(path, 4)), HasSubstr("larger than the limit of 4 bytes"));
  EXPECT_THAT(error_of(read_file("/dev/zero", 1000)), HasSubstr("larger than the limit"));
  EXPECT_THAT(error_of(read_file(folder / "absent", 4)), HasSubstr("absent: No such file"));
}

TEST(WriteFile, ReplacesAndLeavesNoTemporary) {
  const TempFolder folder;
  must(write_file_atomically(folder / "a", bytes_of("first")));
  must(replace_file_without_flush(folder / "a", bytes_of("second")));
  EXPECT_EQ(file_text(folder / "a"), "second");
  fs::create_directory(folder / "b");
  EXPECT_THAT(error_of(replace_file_without_flush(folder / "b", {})), HasSubstr("Is a directory"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
}

TEST(WriteFile, OutputGoesThroughALink) {
  const TempFolder folder;
  fs::create_symlink(put_file(folder / "target", "old"), folder / "link");
  must(write_output_file(folder / "link", bytes_of("new")));
  EXPECT_EQ(file_text(folder / "target"), "new");
}

TEST(WriteAll, AClosedPipeIsAnErrorAndNotASignal) {
  int ends[2];
  ASSERT_EQ(::pipe(ends), 0);
  ::close(ends[0]);
  const FileDescriptor write_end(ends[1]);
  EXPECT_FALSE(write_all(write_end.get(), bytes_of("x")));
  EXPECT_EQ(errno, EPIPE);
}

TEST(RunTool, CollectsMoreThanAPipeHoldsFromBothStreams) {
  const auto output = must(
      run_tool({"sh", "-c", "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; exit 7"}));
  EXPECT_EQ(output.status, 7);
  EXPECT_EQ(output.out.size(), 200000U);
  EXPECT_EQ(output.err.size(), 300000U);
}

TEST(RunTool, ReportsSignalsAndMissingTools) {
  EXPECT_EQ(must(run_tool({"sh", "-c", "kill -TERM $$"})).status, 128 + SIGTERM);
  EXPECT_EQ(error_of(run_tool({"/no/tool"})), "cannot run /no/tool: No such file or directory");
}

TEST(RunTool, DoesNotPassOnTheInjection) {
  const ScopedVariable injection("CUDA_INJECTION64_PATH", "a"), preload("LD_PRELOAD", "b"),
      other("OTHER", "kept");
  EXPECT_EQ(must(run_tool({"sh", "-c", "echo $CUDA_INJECTION64_PATH$LD_PRELOAD$OTHER"})).out,
            "kept\n");
}

TEST(RunTool, WorksInAProgramThatIgnoresItsChildren) {
  const auto previous = std::signal(SIGCHLD, SIG_IGN);
  const auto good = run_tool({"echo", "fine"});
  const auto bad = run_tool({"sh", "-c", "echo broken >&2; exit 3"});
  std::signal(SIGCHLD, previous);
  EXPECT_EQ(good->status, 0);
  EXPECT_EQ(good->out, "fine\n");
  EXPECT_NE(bad->status, 0);
}

fs::path put_program(const fs::path& path) {
  ::chmod(put_file(path, "#!/bin/sh\n").c_str(), 0755);
  return path;
}

TEST(FindNvdisasm, PrefersTheOverrideThenCudaHomeThenPath) {
  const TempFolder folder;
  const ScopedVariable unset("WARPLENS_NVDISASM", nullptr), no_home("CUDA_HOME", nullptr),
      no_path("CUDA_PATH", nullptr), path("PATH", (folder / "path").c_str());
  const fs::path on_path = put_program(folder / "path/nvdisasm");
  EXPECT_EQ(must(find_nvdisasm()), on_path);

  const fs::path in_toolkit = put_program(folder / "toolkit/bin/nvdisasm");
  const ScopedVariable home("CUDA_HOME", (folder / "toolkit").c_str());
  EXPECT_EQ(must(find_nvdisasm()), in_toolkit);

  const ScopedVariable chosen("WARPLENS_NVDISASM", on_path.c_str());
  EXPECT_EQ(must(find_nvdisasm()), on_path);
  const ScopedVariable wrong("WARPLENS_NVDISASM", "/no/tool");
  EXPECT_THAT(error_of(find_nvdisasm()), HasSubstr("WARPLENS_NVDISASM names /no/tool"));
}

TEST(CuptiCandidates, CoverPipCondaAndTritonLayouts) {
  const TempFolder folder;
  put_program(folder / "on[path]/bin/python3");
  const ScopedVariable unset("WARPLENS_CUPTI", nullptr),
      venv("VIRTUAL_ENV", (folder / "venv").c_str()),
      conda("CONDA_PREFIX", (folder / "conda").c_str()),
      target("PYTHONPATH", (folder / "target").c_str()),
      path("PATH", (folder / "on[path]/bin").c_str());
  for (const char* copy :
       {"venv/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13",
        "conda/lib/libcupti.so.12", "target/triton/backends/nvidia/lib/cupti/libcupti.so.12",
        "on[path]/lib/python3/dist-packages/nvidia/cuda_cupti/lib/libcupti.so.12"}) {
    put_file(folder / copy, "");
    EXPECT_THAT(cupti_candidates(), Contains(folder / copy));
  }
  const ScopedVariable chosen("WARPLENS_CUPTI", "/my/libcupti.so");
  EXPECT_THAT(cupti_candidates(), ElementsAre("/my/libcupti.so"));
}

TEST(Demangle, LeavesPlainNamesAlone) {
  EXPECT_EQ(demangle("_Z6vecaddPKfS0_Pfi"), "vecadd(float const*, float const*, float*, int)");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Z!"), "_Z!");
}

TEST(ParseUnsigned, TakesDigitsOnly) {
  EXPECT_EQ(parse_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "+1", " 1", "1e6", "0x10", "1.0", "18446744073709551616"}) {
    EXPECT_EQ(parse_unsigned(text), std::nullopt) << text;
  }
}

TEST(JsonString, EscapesAndRepairs) {
  EXPECT_EQ(json_string("a\"\\\n\x01é€😀"), R"("a\"\\\n\u0001é€😀")");
  EXPECT_EQ(json_string("caf\xe9"), "\"caf\uFFFD\"");
  EXPECT_EQ(json_string("\xed\xa0\x80"), "\"\uFFFD\uFFFD\uFFFD\"");
}

/// What a Progress with this delay puts on a terminal or, without one, into a pipe.
std::string shown(bool terminal, std::chrono::milliseconds delay) {
  int ends[2] = {-1, -1};
  if (terminal) {
    ends[0] = ::posix_openpt(O_RDWR | O_NOCTTY);
    ::unlockpt(ends[0]);
    ends[1] = ::open(::ptsname(ends[0]), O_WRONLY | O_NOCTTY);
  } else {
    ensure(::pipe(ends) == 0, "a pipe opens");
  }
  const FileDescriptor screen(ends[0]), stream(ends[1]);
  Progress("Reading", "records", stream.get(), delay).update(42, 0.5);
  ensure(write_all(stream.get(), bytes_of("$")), "the stream is open");
  std::string text;
  for (char c = 0; ::read(screen.get(), &c, 1) == 1 && c != '$';) text += c;
  return text;
}

TEST(Progress, ShowsOnlyLongWorkOnATerminal) {
  using std::chrono_literals::operator""s;
  EXPECT_EQ(shown(true, 0s), "\rReading: 42 records (50%)\033[K\r\033[K");
  EXPECT_EQ(shown(true, 100s), "");
  EXPECT_EQ(shown(false, 0s), "");
}

}  // namespace
}  // namespace warplens
