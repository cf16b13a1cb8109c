#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <random>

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

Examination attempt(Console& console, Examination so_far = {.pid = 1}) {
  FrozenProcesses frozen;
  return examine_process(console, std::move(so_far), Patience::kFirstVerdict, frozen);
}

Examination examined(Console& console) {
  Examination examination = attempt(console);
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

std::string first_stop_of(const std::string& name) {
  const std::string dialogue = dialogue_of(name);
  return dialogue.substr(0, dialogue.find("> (let it run)"));
}

/// Repeats a dialogue's first stop, but lists no kernel at the stops whose bits are set, and is
/// late with those by `delay`.
class ForgetfulConsole : public Console {
 public:
  ForgetfulConsole(const std::string& name, uint64_t left_out, Milliseconds delay = {})
      : first_stop_(first_stop_of(name)),
        console_(std::make_unique<ReplayingConsole>(first_stop_)),
        left_out_(left_out),
        delay_(delay) {}

  Result<std::string> run(const std::string& command) override {
    if (command.starts_with("attach ")) stop({});
    if (is_blind_ && says(command, "-cuda-info-kernels"))
      return std::string(R"(^done,InfoCudaKernelsTable={nr_rows="0",nr_cols="10",body=[]})");
    return console_->run(command);
  }

  Result<std::string> let_run(Milliseconds time) override {
    stop(time);
    return std::string("received signal SIGSTOP");
  }

  bool is_host_memory(uint64_t address) override { return console_->is_host_memory(address); }
  std::chrono::steady_clock::time_point now() override { return now_; }

  bool is_blind() const { return is_blind_; }
  Milliseconds surely_ran() const { return surely_ran_; }

 private:
  void stop(Milliseconds ran) {
    if (!is_blind_) surely_ran_ += ran;
    is_blind_ = left_out_ % 2 == 1;
    left_out_ /= 2;
    now_ += is_blind_ ? ran + delay_ : ran;
    console_ = std::make_unique<ReplayingConsole>(first_stop_);
  }

  std::string first_stop_;
  std::unique_ptr<ReplayingConsole> console_;
  uint64_t left_out_;
  Milliseconds delay_;
  bool is_blind_ = false;
  Milliseconds surely_ran_{};
  std::chrono::steady_clock::time_point now_;
};

Verdict verdict_without(const std::string& name, uint64_t left_out) {
  ForgetfulConsole console(name, left_out);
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

constexpr Milliseconds kAgentsWait{5000};

// Recorded on an H200 beside four other debuggers. The kernel is stuck throughout.
TEST(LateStops, AreNotTakenForTheEndOfAKernel) {
  ReplayingConsole console(dialogue_of("hang_flag_late_stops"));
  const Examination examination = attempt(console);
  EXPECT_THAT(examination.failure.value_or(Error{}).what, HasSubstr("late to stop the GPU"));
  EXPECT_TRUE(examination.may_be_frozen);
  EXPECT_EQ(examination.samples.size(), 5);
}

TEST(LateStops, InAnyPatternOnlyDelayTheVerdict) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 100; ++round) {
    uint64_t left_out = random();
    if (round % 2 == 1) left_out |= random();
    SCOPED_TRACE(fmt::format("{:b}", left_out));
    ForgetfulConsole console("hang_flag_never_set", left_out, kAgentsWait);
    Examination examination{.pid = 1};
    do {
      examination = attempt(console, std::move(examination));
      ASSERT_EQ(examination.may_be_frozen, console.is_blind());
    } while (examination.may_be_frozen);
    EXPECT_TRUE(examination.verdict.is_hang()) << verdict_text(examination.verdict);
    EXPECT_GE(console.surely_ran(), kStallTime);
  }
}

TEST(LateStops, CountOnlyIfTheyLackNoWarp) {
  const std::string whole = first_stop_of("hang_named_bar_count");
  std::string partial = whole;
  const size_t last_row = partial.rfind(",CoalescedInfoCudaThreadsRow=");
  partial.erase(last_row, partial.find('}', last_row) + 1 - last_row);
  for (const std::string& later : {whole, partial}) {
    std::string dialogue = whole;
    for (int stop = 0; stop < 3; ++stop)
      dialogue +=
          "> (let it run)\nSIGSTOP\n> (that took 5.0 s)\n" + later.substr(later.find("> inter"));
    ReplayingConsole console(dialogue);
    const Examination examination = attempt(console);
    EXPECT_EQ(examination.verdict.is_hang(), later == whole);
    EXPECT_EQ(examination.samples.size(), later == whole ? 4 : 1);
    EXPECT_EQ(examination.failure.value_or(Error{}).what.starts_with("cuda-gdb was late"),
              later == partial);
  }
}

/// Every stop shows the kernel, and is late.
std::string only_late_stops(const std::string& name) {
  const std::string stop = first_stop_of(name);
  const size_t attached = stop.find("\n> ", stop.find("> attach")) + 1;
  const std::string late = "> (that took 5.0 s)\n" + stop.substr(attached);
  std::string dialogue = stop.substr(0, attached) + late;
  for (int later = 0; later < 9; ++later) dialogue += "> (let it run)\nSIGSTOP\n" + late;
  return dialogue;
}

TEST(LateStops, ProveNothingUnlessAPromptOneVouchesForThem) {
  const std::string dialogue = only_late_stops("hang_named_bar_count");
  ReplayingConsole console(dialogue), unvouched(dialogue), vouched(dialogue);
  const Examination examination = attempt(console);
  EXPECT_THAT(examination.failure.value_or(Error{}).what, HasSubstr("late to stop the GPU"));
  EXPECT_TRUE(examination.samples.empty());
  EXPECT_FALSE(must(thaw(unvouched, examination)));
  EXPECT_TRUE(must(thaw(vouched, replay("hang_named_bar_count"))));
}

TEST(LateStops, ThatEndInAFailureMayHaveFrozenTheProcessToo) {
  for (const std::string took : {"", "> (that took 5.0 s)\n"}) {
    ReplayingConsole console(first_stop_of("hang_named_bar_count") + "> (let it run)\nNo.\n" +
                             took);
    const Examination examination = attempt(console);
    EXPECT_TRUE(examination.failure);
    EXPECT_EQ(examination.may_be_frozen, !took.empty());
  }
}

TEST(LateStops, OfOneRankKeepAnothersWaitOnAFlagFromProvingAHang) {
  /// The other rank goes on at the fiftieth stop.
  struct Rank : ForgetfulConsole {
    Rank() : ForgetfulConsole("hang_flag_never_set", 0) { frozen.add(2); }
    Result<std::string> let_run(Milliseconds time) override {
      if (++stops == 50) frozen.remove(2);
      return ForgetfulConsole::let_run(time);
    }
    FrozenProcesses frozen;
    uint64_t stops = 0;
  } rank;
  const Examination examination =
      examine_process(rank, {.pid = 1}, Patience::kUntilItEnds, rank.frozen);
  EXPECT_TRUE(examination.verdict.is_hang());
  EXPECT_EQ(rank.stops, 50 + 6) << "8 s take six intervals of 1.5 s";
}

TEST(LateStops, ThatRecurAreWarnedOfOnce) {
  static int warnings;
  warnings = 0;
  FrozenProcesses frozen([](const std::string&) { ++warnings; });
  ForgetfulConsole console("hang_flag_never_set", 0b1010'1010'1010, kAgentsWait);
  examine_process(console, {.pid = 1}, Patience::kUntilItEnds, frozen);
  EXPECT_EQ(warnings, 1);
}

TEST(LateStops, ThawEndsAtTheFirstPromptOne) {
  for (const uint64_t left_out : {0b0U, 0b101U, 0b1011U, 0b111U}) {
    ForgetfulConsole console("hang_flag_never_set", left_out, kAgentsWait);
    EXPECT_EQ(must(thaw(console, {.pid = 1})), left_out != 0b111U);
    EXPECT_EQ(console.is_blind(), left_out == 0b111U);
  }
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
