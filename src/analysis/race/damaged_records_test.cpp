// A trace can hold anything. The checker must get through it, and never call a cut one clean.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "analysis/race/testing/execution.h"
#include "trace/race_values.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

Recording valid_recording(uint32_t seed) { return compile(random_execution(seed), seed).recording; }

/// Small numbers, ranks and limits are likelier to mean something than a random word is.
uint32_t odd_word(std::mt19937& random) {
  const auto any = static_cast<uint32_t>(random());
  const std::array<uint32_t, 8> words{
      0, any % 4, any % 256, 0x800, any % 20 << 24 | 0x800, ~(any % 4), 1U << any % 32, any};
  return words[random() % words.size()];
}

bool has_sequence(const Recording& recording, const Record& record) {
  const std::vector<uint8_t>& uregs = recording.kernel->sites[record.head.site].uregs;
  return !uregs.empty() && uregs.back() == trace::kSequenceValue;
}

void damage(std::vector<Record>& records, std::mt19937& random) {
  const auto anywhere = [&] {
    return records.begin() + static_cast<ptrdiff_t>(random() % records.size());
  };
  Record& record = *anywhere();
  switch (random() % 8) {
    case 0: record.head.cta[random() % 3] = odd_word(random); break;
    case 1: record.head.warp = odd_word(random); break;
    case 2: record.head.active_mask = odd_word(random); break;
    case 3: records.insert(anywhere(), Record(record)); break;
    case 4: std::swap(record, *anywhere()); break;
    case 5:
      if (records.size() > 1) records.erase(anywhere());
      break;
    default:
      for (uint32_t& word : record.words) word = random() % 4 == 0 ? odd_word(random) : word;
  }
}

void expect_well_formed(const Findings& found) {
  for (const Finding& finding : found.findings) {
    EXPECT_NE(find_finding_kind(finding.kind), nullptr);
    EXPECT_FALSE(finding.sides.empty());
    EXPECT_GT(finding.count, 0U);
  }
}

TEST(DamagedRecords, ACutTraceIsNeverClean) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Recording recording = valid_recording(seed);
    std::vector<Record>& records = recording.records;
    EXPECT_FALSE(recording.check({trace::Outcome::State::kIncomplete, "cut"}).unchecked.empty());
    records.resize(seed % 4 == 0 ? records.size() - 1 : std::mt19937(seed)() % records.size());
    EXPECT_FALSE(recording.check().unchecked.empty()) << seed;
  }
}

TEST(DamagedRecords, ASequenceNumberThatIsMissingOrStandsTwiceIsUnchecked) {
  uint32_t tried = 0;
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Recording valid = valid_recording(seed);
    std::vector<size_t> numbered;
    for (size_t i = 0; i < valid.records.size(); ++i) {
      if (has_sequence(valid, valid.records[i])) numbered.push_back(i);
    }
    if (numbered.size() < 4) continue;
    ++tried;
    const size_t victim = numbered[seed % (numbered.size() - 3)];
    Recording missing = valid, twice = valid;
    missing.records.erase(missing.records.begin() + static_cast<ptrdiff_t>(victim));
    twice.records[numbered.back()].words.back() = valid.records[victim].words.back();
    EXPECT_FALSE(missing.check().unchecked.empty()) << seed;
    EXPECT_FALSE(twice.check().unchecked.empty()) << seed;
  }
  EXPECT_GT(tried, 50U);
}

TEST(DamagedRecords, AnImpossibleLaunchIsUnchecked) {
  using Dim3 = std::array<uint32_t, 3>;
  constexpr uint32_t kMost = 0xffffffff;
  const std::vector<std::array<Dim3, 3>> shapes{{{{0, 1, 1}, {32, 1, 1}, {1, 1, 1}}},
                                                {{{1, 1, 1}, {32, 0, 1}, {1, 1, 1}}},
                                                {{{1, 1, 1}, {32, 1, 1}, {1, 1, 0}}},
                                                {{{3, 1, 1}, {32, 1, 1}, {2, 1, 1}}},
                                                {{{8, 8, 1}, {32, 1, 1}, {8, 8, 1}}},
                                                {{{1, 1, 1}, {1024, 2, 1}, {1, 1, 1}}},
                                                {{{1, 1, 1}, {65536, 65536, 1}, {1, 1, 1}}},
                                                {{{kMost, kMost, kMost}, {32, 1, 1}, {1, 1, 1}}}};
  Recording recording = valid_recording(1);
  for (const auto& [grid, block, cluster] : shapes) {
    recording.launch = {.grid = grid, .block = block, .cluster = cluster};
    EXPECT_THAT(summary(recording.check()), Contains(HasSubstr("no GPU can run")));
  }
}

TEST(DamagedRecords, ChangesToAValidTraceAreSurvived) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Recording recording = valid_recording(seed);
    for (int round = 0; round < 5; ++round) {
      for (int i = 0; i < 1 << round; ++i) damage(recording.records, random);
      expect_well_formed(recording.check());
    }
  }
}

TEST(DamagedRecords, ArbitraryRecordsOfEveryRoleAreSurvived) {
  const std::vector<std::string> sass{
      "LDSM.16.MT88.4 R8, [R2] ;",
      "STSM.16.M88.2 [R2], R4 ;",
      "STAS.128 [R2.64], R4 ;",
      "LDGSTS.E.BYPASS.128.ZFILL [R2], desc[UR4][R10.64], !P1 ;",
      "LD.E.64.STRONG.GPU R8, desc[UR4][R2.64] ;",
      "ATOM.E.CAS.STRONG.GPU PT, R8, [R2], R4, R5 ;",
      "ATOMS.EXCH R8, [R2], R4 ;",
      "MEMBAR.SC.GPU ;",
      "SHFL.IDX PT, R4, R4, RZ, 0x1f ;",
      "WARPSYNC R4 ;",
      "BAR.SYNC R4, R5 ;",
      "BAR.ARV R4, R4 ;",
      "UCGABAR_ARV ;",
      "UCGABAR_WAIT ;",
      "SYNCS.EXCH.64 URZ, [UR6], UR8 ;",
      "SYNCS.CCTL.IV [UR6] ;",
      "SYNCS.ARRIVE.TRANS64.RED.OPTOUT.ART0 RZ, [UR6], R4 ;",
      "SYNCS.ARRIVE.TRANS64.RED.A0TX RZ, [UR6], R4 ;",
      "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R4 ;",
      "UTMALDG.3D.MULTICAST [UR8], [UR4], UR6 ;",
      "UTMASTG.2D [UR8], [UR4] ;",
      "UTMACMDFLUSH ;",
      "DEPBAR.LE SB0, 0x1 ;",
      "WARPGROUP.ARRIVE ;",
      "HGMMA.64x64x16.F32 R24, gdesc[UR8], R24, gsb0 ;",
      "WARPGROUP.DEPBAR.LE gsb0, 0x1 ;",
      "UTCHMMA gdesc[UR8], gdesc[UR10], tmem[UR6], tmem[UR4], idesc[UR5], UP0 ;",
      "UTCBAR [UR6], URZ ;",
      "LDTM.16dp256bit.x4 R8, tmem[UR6+0x20] ;",
      "STTM.x128 tmem[UR6], R4 ;",
      "UTCATOMSWS.AND URZ, UR4 ;",
      "SULD.D.BA.2D R8, [R2], 0x0, 0x50 ;",
      "EXIT ;"};
  for (const trace::ModeSet& modes :
       {trace::ModeSet{trace::Mode::kRace}, {trace::Mode::kRegTrace, trace::Mode::kTmaTrace}}) {
    const Kernel kernel = make_kernel(sass, modes, 100);
    for (uint32_t seed = 0; seed < 100; ++seed) {
      SCOPED_TRACE(seed);
      std::mt19937 random(seed);
      Recording recording(kernel, 4, 33 + seed % 128, 1 + seed % 2);
      for (int i = 0; i < 300; ++i) {
        recording.run(random() % sass.size(),
                      {static_cast<uint32_t>(random() % 3), static_cast<uint32_t>(random() % 4),
                       random() % 2 == 0 ? kWholeWarp : odd_word(random)});
      }
      for (Record& record : recording.records) {
        const bool keeps_number = has_sequence(recording, record) && seed % 3 != 0;
        for (size_t i = 0; i + (keeps_number ? 1 : 0) < record.words.size(); ++i)
          record.words[i] = odd_word(random);
      }
      const Findings found = recording.check();
      expect_well_formed(found);
      EXPECT_FALSE(found.unchecked.empty());
    }
  }
}

}  // namespace
}  // namespace warplens::analysis::race::testing
