// Runs the built program as a user would.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/process.h"
#include "support/testing.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Cli : public testing::Test {
 protected:
  void SetUp() override { fs::copy(WARPLENS_SOURCE_DIR "/src/trace/testdata", folder_.path()); }

  /// Runs a shell line in the test's folder, with warplens on PATH and no inherited settings.
  ProcessOutput shell(const std::string& line) const {
    return must(
        run_tool({"env", "-i", "-C", folder_.path(),
                  std::string("PATH=" WARPLENS_BUILD_DIR "/bin:") + std::getenv("PATH"),
                  std::string("WARPLENS_NVDISASM=") + WARPLENS_NVDISASM, "sh", "-c", line}));
  }

  static void expect_failure(const ProcessOutput& run, int status, const std::string& message) {
    EXPECT_EQ(run.status, status) << run.err;
    EXPECT_THAT(run.err, StartsWith("Error: "));
    EXPECT_THAT(run.err, HasSubstr(message));
  }

  const TempFolder folder_;
};

TEST_F(Cli, VersionHelpAndBadUsage) {
  EXPECT_EQ(shell("warplens --version").out, "warplens, version " WARPLENS_VERSION "\n");
  EXPECT_THAT(shell("warplens trace --help").out, HasSubstr("CUTRACER_TRACE_FORMAT"));
  EXPECT_EQ(shell("warplens").status, 2);
  expect_failure(shell("warplens frobnicate"), 2, "frobnicate");
}

TEST_F(Cli, ConvertGoesBySuffixOrFlag) {
  const auto run = shell(
      "warplens convert v1.ndjson a.wlt && warplens convert a.wlt b --format zstd && "
      "warplens convert b /dev/stdout --format ndjson");
  EXPECT_EQ(run.out, file_text(folder_ / "v1.ndjson"));
  EXPECT_THAT(run.err, StartsWith("5 records written to a.wlt\n"));
  EXPECT_THAT(file_text(folder_ / "b"), StartsWith("\x28\xb5\x2f\xfd"));
}

TEST_F(Cli, ConvertErrors) {
  expect_failure(shell("warplens convert absent.wlt a.ndjson"), 2, "absent.wlt");
  expect_failure(shell("warplens convert v1.wlt a.txt"), 2, "does not tell a format");
  expect_failure(shell("warplens convert v1.wlt a.wlt --zstd-level -1"), 2, "from 1 to 22");
  expect_failure(shell("warplens convert v1.wlt ./v1.wlt"), 1, "would overwrite the input");
  expect_failure(shell("warplens convert v1.wlt /dev/full --format wlt"), 1, "No space left");
}

TEST_F(Cli, InfoAsText) {
  EXPECT_EQ(shell("warplens info v1.ndjson").out, R"(v1.ndjson
  Kernel   scale(float*)
  Code     checksum abc, sm_90, 2 instructions, 16 registers
  Launch   id 3, grid 4x3x2, block 64x1x1, cluster 2x1x1, 384 bytes of shared memory
  Format   ndjson, )" + std::to_string(fs::file_size(folder_ / "v1.ndjson")) +
                                                      R"( bytes
  Records  5 (opcode_only 1, reg_trace 2, mem_addr_trace 1, mem_value_trace 1)
  State    complete
  Note     FOO at 0x40 is not known
  Hottest source lines, by records:
             3   60.0%  scale.cu:7
             2   40.0%  helper.cuh:9
)");
  const auto bare = shell("rm v1.ndjson.manifest.json; warplens info v1.ndjson");
  EXPECT_THAT(bare.out, HasSubstr("State    unknown: no manifest"));
  EXPECT_THAT(bare.out, HasSubstr("2   40.0%  0x0030  EXIT ;"));
}

TEST_F(Cli, InfoAsJsonGoesOnPastADamagedFile) {
  const auto run = shell(
      "rm v?-* v3.wlt; echo junk > a.ndjson; head -c -5 v1.wlt > cut.wlt; warplens info --json .");
  expect_failure(run, 1, "./a.ndjson:1: invalid JSON");
  EXPECT_THAT(run.err, HasSubstr("Warning: ./cut.wlt: the file stops at byte"));
  const auto traces = nlohmann::json::parse(run.out);
  ASSERT_EQ(traces.size(), 3U);
  EXPECT_EQ(traces[0]["state"], "incomplete");
  EXPECT_EQ(traces[2]["state"], "complete");
  EXPECT_EQ(traces[2]["records"], 20);
  EXPECT_EQ(traces[2]["records_by_type"]["reg_trace"], 8);
  EXPECT_EQ(traces[2]["hottest_lines"][0].dump(), R"({"file":"scale.cu","line":7,"records":12})");
}

TEST_F(Cli, InstrumentRewritesTheSelectedKernels) {
  put_file(folder_ / "k.cu",
           "__global__ void one(int* p) { *p = 1; }\n__global__ void two(int* p) { *p += 2; }\n");
  ASSERT_EQ(shell("'" WARPLENS_NVCC "' -arch=sm_90 -cubin k.cu -o k.cubin").status, 0);

  const auto some = shell("warplens instrument k.cubin -i reg_trace -k 'two(int' -o some.cubin");
  EXPECT_THAT(some.out, HasSubstr("two(int*): ")) << some.err;
  EXPECT_THAT(some.out, Not(HasSubstr("one(int*)")));
  const auto all = shell("warplens instrument k.cubin -i reg_trace -o all.cubin");
  EXPECT_THAT(all.out, HasSubstr("Rewrote 2 of 2 kernels into all.cubin\n")) << all.err;
  EXPECT_LT(fs::file_size(folder_ / "k.cubin"), fs::file_size(folder_ / "some.cubin"));
  EXPECT_LT(fs::file_size(folder_ / "some.cubin"), fs::file_size(folder_ / "all.cubin"));

  expect_failure(shell("warplens instrument k.cubin -i reg_trace -k three -o x"), 1, "one(int*)");
  const auto native =
      shell("WARPLENS_NVDISASM=/bin/false warplens instrument k.cubin -i reg_trace -o x");
  expect_failure(native, 1, "no kernel could be rewritten");
  EXPECT_THAT(native.out, HasSubstr("one(int*): left native: "));
  EXPECT_FALSE(fs::exists(folder_ / "x"));
}

TEST_F(Cli, InstrumentErrors) {
  expect_failure(shell("warplens instrument v1.wlt -i reg_trace -o x"), 1, "v1.wlt: ");
  expect_failure(shell("warplens instrument v1.wlt -i regs -o x"), 2, "unknown mode 'regs'");
  expect_failure(shell("warplens instrument v1.wlt -i reg_trace"), 2, "--output is required");
}

}  // namespace
}  // namespace warplens::cli
