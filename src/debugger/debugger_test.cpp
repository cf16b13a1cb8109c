#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "debugger/code_reader.h"
#include "debugger/dialogue.h"
#include "debugger/operands.h"
#include "debugger/records.h"
#include "support/testing.h"

namespace warplens::debugger {
namespace {

using testing::HasSubstr;

TEST(Mi, ReadsTuplesListsAndErrors) {
  const MiValue answer = must(parse_mi("noise\n^done,t={body=[r={a=\"1\"},{a=\"2\"}],e=[]}\n"));
  EXPECT_EQ(answer["t"]["body"].items.at(1)["a"].text, "2");
  EXPECT_EQ(error_of(parse_mi(R"(^error,msg="No \"x\".\n")")), "No \"x\".");
  EXPECT_THAT(error_of(parse_mi("^done,a=" + std::string(9999, '['))), HasSubstr("not understood"));
}

TEST(Mi, ReadsAnyBytesAndRejectsAnyCut) {
  EXPECT_TRUE(rc::check([](const std::string& text) {
    std::string record = "^done,t={s=\"";
    for (const char c : text) record += fmt::format("\\{:03o}", static_cast<uint8_t>(c));
    record += "\"}";
    RC_ASSERT(must(parse_mi(record))["t"]["s"].text == text);
    RC_ASSERT(!parse_mi(record.substr(0, *rc::gen::inRange<size_t>(6, record.size()))).ok());
  }));
}

TEST(NormalizeSass, RestoresCommasAndOffsets) {
  const auto plain = [](const char* text) { return normalize_sass(text, 0x7f00200, 0x7f00800); };
  EXPECT_EQ(plain("@!P0 BRA 0x7f00330"), "@!P0 BRA 0x130 ;");
  EXPECT_EQ(plain("LDS R3[R2+0x80]"), "LDS R3, [R2+0x80] ;");
  EXPECT_EQ(plain("UBLKCP.S.G [UR8][UR4],UR7"), "UBLKCP.S.G [UR8], [UR4], UR7 ;");
  EXPECT_EQ(plain("LDG.E R0,desc[UR4][R4.64]"), "LDG.E R0, desc[UR4][R4.64] ;");
}

TEST(DecodeMbarrier, ReadsAWordFromAnH100) {
  // Five arrivals expected; one came, and announced 48 bytes.
  const auto state = decode_mbarrier(9223341250430631926).value_or(analysis::hang::MbarrierState{});
  EXPECT_EQ(std::tuple(state.expected, state.pending, state.pending_bytes, state.parity),
            std::tuple(5, 4, 48, 0));
  EXPECT_FALSE(decode_mbarrier(0));
}

std::string dialogue_of(const std::string& name) {
  return file_text(WARPLENS_SOURCE_DIR "/src/debugger/testdata/" + name + ".txt");
}

Examination examined(Console& console) {
  Examination examination = examine_process(console, 1, Patience::kFirstVerdict);
  if (examination.failure) throw std::runtime_error(examination.failure->message());
  return examination;
}

Examination replay(const std::string& name) {
  ReplayingConsole console(dialogue_of(name));
  return examined(console);
}

TEST(Dialogue, FindsTheLineAndTheCauseAndSoDoItsRecords) {
  for (const auto& [name, line, cause] : {std::tuple("hang_arrive_count", 20U, "missing-arrivals"),
                                          {"hang_expect_tx_large", 20U, "missing-bytes"},
                                          {"hang_flag_never_set", 21U, "flag-never-set"},
                                          {"hang_named_bar_count", 13U, "barrier-count"}}) {
    SCOPED_TRACE(name);
    const Examination examination = replay(name);
    const analysis::Finding& root = examination.verdict.found.findings.at(0);
    EXPECT_EQ(root.hang.value_or(analysis::HangCause{}).cause, cause);
    EXPECT_THAT(root.sides.at(0).place.frames,
                testing::Contains(analysis::SourceFrame{std::string(name) + ".cu", line}));

    const TempFolder folder;
    const auto path = put_file(folder / "records.ndjson", records_text({&examination, 1}));
    EXPECT_TRUE(is_debugger_trace(path));
    const Verdict again = must(read_records(path)).at(0).verdict;
    EXPECT_EQ(again.found.findings, examination.verdict.found.findings);
    EXPECT_EQ(verdict_text(again), verdict_text(examination.verdict));
  }
}

TEST(Dialogue, CallsSlowProgressNoHang) {
  EXPECT_THAT(verdict_text(replay("slow_progress").verdict), HasSubstr("Verdict: no_hang"));
}

/// Repeats a dialogue's first stop, but lists no kernel at the stops whose bits are set.
class ForgetfulConsole : public Console {
 public:
  ForgetfulConsole(const std::string& dialogue, uint64_t left_out)
      : first_stop_(dialogue.substr(0, dialogue.find("> (let it run)"))),
        console_(std::make_unique<ReplayingConsole>(first_stop_)),
        left_out_(left_out) {}

  Result<std::string> run(const std::string& command) override {
    if (left_out_ % 2 == 1 && command.find("-cuda-info-kernels") != std::string::npos)
      return std::string(R"(^done,InfoCudaKernelsTable={nr_rows="0",nr_cols="10",body=[]})");
    return console_->run(command);
  }

  Result<std::string> let_run(Milliseconds) override {
    left_out_ /= 2;
    console_ = std::make_unique<ReplayingConsole>(first_stop_);
    return std::string("received signal SIGSTOP");
  }

  bool is_host_memory(uint64_t address) override { return console_->is_host_memory(address); }

 private:
  std::string first_stop_;
  std::unique_ptr<ReplayingConsole> console_;
  uint64_t left_out_;
};

Verdict verdict_without(const std::string& name, uint64_t left_out) {
  ForgetfulConsole console(dialogue_of(name), left_out);
  return examined(console).verdict;
}

TEST(Dialogue, FindsAHangThatIsLeftOutOfUpToFourSamplesInARow) {
  for (const char* name : {"hang_flag_never_set", "hang_named_bar_count"}) {
    for (uint64_t first = 0; first < 10; ++first) {
      for (const uint64_t run : {0b1U, 0b11U, 0b111U, 0b1111U, 0b1101101U}) {
        SCOPED_TRACE(fmt::format("{} {:b}", name, run << first));
        const Verdict verdict = verdict_without(name, run << first);
        EXPECT_TRUE(verdict.is_hang()) << verdict_text(verdict);
      }
    }
  }
}

TEST(Dialogue, TakesAKernelForEndedAfterFiveSamplesWithoutIt) {
  const Verdict verdict = verdict_without("hang_flag_never_set", ~uint64_t{0} << 3);
  EXPECT_EQ(verdict.kind, Verdict::Kind::kNoHang);
  EXPECT_EQ(verdict.samples, 3 + 5);
}

TEST(Verdict, NeedsRegistersThatStayTheSame) {
  std::vector<Sample> samples = replay("hang_named_bar_count").samples;
  for (Sample& sample : samples) {
    for (LanesSample& lanes : sample.lanes) lanes.register_hash = sample.stop;
  }
  EXPECT_FALSE(judge(samples, samples.back().stop).is_hang());
}

TEST(Verdict, PassesOverSamplesThatLackWarps) {
  const Sample whole = replay("hang_named_bar_count").samples.back();
  std::vector<Sample> samples;
  for (uint64_t stop = 0; stop < 7; ++stop) {
    samples.push_back(whole);
    samples.back().stop = stop;
    if (stop % 2 == 1) samples.back().lanes.resize(1);
    EXPECT_EQ(judge(samples, stop).is_hang(), stop == 6);
  }
}

TEST(Verdict, LeavesAFlagOfTheHostUndecided) {
  std::vector<Sample> samples = replay("hang_flag_never_set").samples;
  for (Sample& sample : samples)
    sample.lanes.at(0).wait = {.kind = Wait::Kind::kFlag, .flag_is_external = true};
  EXPECT_THAT(judge(samples, samples.back().stop).found.unchecked.at(0).reason,
              HasSubstr("the host may write"));
}

TEST(Records, OfThePeerGiveAWaitButNoCause) {
  const std::string line = R"({"type": "opcode_only", "cta": [0,0,0], "warp": 1, "pc": "0x90", )"
                           R"("sass": "BAR.SYNC.DEFER_BLOCKING 0x1", "source_type": "gdb_trace"})"
                           "\n";
  const TempFolder folder;
  const auto path = put_file(folder / "peer.ndjson", line + line);
  EXPECT_TRUE(is_debugger_trace(path));
  EXPECT_EQ(must(read_records(path)).at(0).verdict.kind, Verdict::Kind::kBarrier);
  EXPECT_THAT(error_of(read_records(put_file(path, line + "{}"))), HasSubstr(":2: not a debugger"));
}

}  // namespace
}  // namespace warplens::debugger
