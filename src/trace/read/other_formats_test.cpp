// The forms that are only written: text, CLP, and the lines of CUTracer 0.3.0.
#include <gmock/gmock.h>

#include "trace/manifest.h"
#include "trace/read/testing.h"
#include "trace/selection_text.h"
#include "trace/testing_tensors.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Sorted, and without the context, because two runs differ in it and in the order of warps.
std::vector<std::string> headings_and_shapes(std::string text) {
  for (size_t at = 0; (at = text.find("0x", at)) != std::string::npos; at += 2) {
    const size_t digits = text.find_first_not_of("0123456789abcdef", at + 2) - at - 2;
    if (digits >= 8) text.replace(at + 2, digits, digits, 'x');
  }
  std::vector<std::string> records;
  for (size_t at = 0, end; (end = text.find("\n\n", at)) != std::string::npos; at = end + 2) {
    records.push_back(text.substr(at, end - at));
  }
  std::ranges::sort(records);
  return records;
}

TEST(Text, OfCutracersNdjsonIsCutracersText) {
  const fs::path peer = WARPLENS_SOURCE_DIR "/../shared/peer-traces";
  if (!fs::exists(peer)) GTEST_SKIP() << "CUTracer's traces are not here";
  const std::string name = "kernel_c1b557518d576fcb_iter0__Z6vecaddPKfS0_Pfi";
  const TempFolder folder;
  must(convert_file(peer / "reg_trace" / (name + ".ndjson"), folder / "t.log"));
  const auto own = headings_and_shapes(file_text(folder / "t.log"));
  EXPECT_EQ(own.size(), 65U);
  EXPECT_EQ(own, headings_and_shapes(file_text(peer / "reg_trace_text" / (name + ".log"))));
}

TEST(Text, HasEveryKindOfRecord) {
  const TempFolder folder;
  const std::string text = file_text(write_sample(folder / "t", Format::kText));
  const std::string heading = "CTX 0x5500 - kernel_launch_id 3 - CTA 3,2,1 - warp 47 - PC ";
  const std::string load = heading + "0 - LDG.E.64 R2, desc[UR4][R6.64] ;:\n  Memory Addresses:\n";
  EXPECT_TRUE(text.starts_with(heading + "48 - EXIT ;\n\n"));
  EXPECT_THAT(text,
              HasSubstr("Reg1_T31: 0x05f5e115 \n  * UR: UR0: 0x05f5e116 UR1: 0x05f5e117 \n\n"));
  EXPECT_THAT(text, HasSubstr(load + "  * T00: 0x00007f0000000010 T01: 0x00007f0000000014 \n\n"));
  EXPECT_THAT(
      text,
      HasSubstr("  Values (load, 8 bytes):\n  * Val0_T00: 0x00000001 Val0_T02: 0x00000000 \n"));
  EXPECT_THAT(file_text(write_tensors(folder / "t", {Format::kText})),
              HasSubstr(";:\n  TMA Transfer: {\"is_bulk\":true,"));
}

TEST(Compat, LeavesOutTheLaterKeys) {
  const TempFolder folder;
  const auto kernel = sample_kernel();
  for (const Compat compat : {Compat::kCurrent, Compat::kRelease030}) {
    const auto writer =
        must(TraceWriter::create(folder / "t", kernel, sample_launch(), {.compat = compat}));
    write_batch(*writer, sample_batch());
    must(writer->finish({}));
    for (const char* key : {"active_mask", "cluster_attribution", "cluster_dim", "cluster_size",
                            "static_memory_space", "instr_categories", "instrument_modes"}) {
      EXPECT_EQ(file_text(folder / "t").find(key) != std::string::npos, compat == Compat::kCurrent)
          << key;
    }
  }
}

TEST(Selection, LimitsTheTableAndIsDescribed) {
  const TempFolder folder;
  const std::string text = file_text(write_tensors(folder / "t", {}));
  EXPECT_THAT(text, HasSubstr(R"("instr_categories":["mma","tma"],"instructions":{"1":)"));
  EXPECT_THAT(text, HasSubstr(R"("6":{"sass":"NOP ;"}},)"));
  EXPECT_THAT(
      describe_narrowing(tensor_kernel()->selection),
      testing::ElementsAre("instructions from 1 and below 7", "categories mma,tma", "CTAs 0,4-7"));
}

class Clp : public testing::Test {
 protected:
  void install(const std::string& script) {
    fs::permissions(put_file(folder_ / "bin/clp-s", "#!/bin/sh\nPATH=/usr/bin:/bin\n" + script),
                    fs::perms::owner_all);
  }

  const TempFolder folder_;
  const ScopedVariable path_{"PATH", (folder_ / "bin").c_str()};
};

TEST_F(Clp, NeedsItsTool) {
  EXPECT_THAT(error_of(check_format_available(Format::kClp)), HasSubstr("needs clp-s"));
  EXPECT_FALSE(TraceWriter::create(folder_ / "t.clp", sample_kernel(), {}, {Format::kClp}).ok());
  EXPECT_TRUE(fs::is_empty(folder_.path()));
}

TEST_F(Clp, ReplacesItsOwnLinesAndNoOthers) {
  install(R"([ "$1 $2" = "c --single-file-archive" ] && mkdir "$3" && cp "$4" "$3/id")");
  const std::string lines = file_text(write_sample(folder_ / "t.ndjson", Format::kNdjson));
  must(convert_file(folder_ / "t.ndjson", folder_ / "t.clp"));
  EXPECT_EQ(file_text(folder_ / "t.clp"), lines);
  EXPECT_EQ(file_text(folder_ / "t.ndjson"), lines);
  EXPECT_TRUE(fs::exists(manifest_path(folder_ / "t.clp")));
  EXPECT_FALSE(fs::exists(folder_ / "t.1.ndjson"));
}

TEST_F(Clp, KeepsTheLinesWhenTheToolFails) {
  install("echo no room >&2; exit 3");
  EXPECT_THAT(error_of(sample_writer(folder_ / "t.clp", Format::kClp)->finish({})),
              HasSubstr("status 3: no room"));
  EXPECT_EQ(must(read_whole(folder_ / "t.ndjson")).outcome.state, Outcome::State::kComplete);
}

}  // namespace
}  // namespace warplens::trace
