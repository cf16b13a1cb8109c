#include "report/json.h"

#include <gmock/gmock.h>

#include <random>

#include "analysis/evidence.h"
#include "report/read/reader.h"
#include "report/testing.h"
#include "support/testing.h"

namespace warplens::report {
namespace {

using testing::HasSubstr;
using testing::Not;

class RandomReports {
 public:
  explicit RandomReports(uint64_t seed) : bits_(seed) {}

  Report report() {
    return {list([&] { return finding(); }),
            list([&] {
              return Unchecked{text(), text(), wide()};
            }),
            list([&] {
              return Skipped{text(), wide()};
            }),
            list([&] {
              return Suppressed{text(), word(), text(), wide()};
            }),
            wide(),
            wide(),
            maybe(static_cast<int>(bits_() % 256))};
  }

 private:
  uint64_t wide() { return bits_() % 8 == 0 ? UINT64_MAX : bits_() >> bits_() % 64; }
  uint32_t word() { return static_cast<uint32_t>(wide()); }

  std::string text() {
    constexpr std::array kPieces{"a", "0x1", "\"", "\\", "\n", "\x1b", "é", "😀", " ", "{}"};
    std::string text;
    while (bits_() % 4 != 0) text += kPieces[bits_() % kPieces.size()];
    return text;
  }

  template <typename Make>
  std::vector<std::invoke_result_t<Make>> list(Make make) {
    std::vector<std::invoke_result_t<Make>> items(bits_() % 4);
    for (auto& item : items) item = make();
    return items;
  }

  template <typename T>
  std::optional<T> maybe(T value) {
    return bits_() % 2 == 0 ? std::optional(std::move(value)) : std::nullopt;
  }

  analysis::CodePlace place() {
    return {text(), word(), text(), list([&] { return analysis::SourceFrame{text(), word()}; })};
  }

  Finding finding() {
    return {
        text(),
        static_cast<Severity>(bits_() % 3),
        text(),
        text(),
        text(),
        list([&] {
          return analysis::Side{text(), place(), {word(), word(), word()}, word(), word()};
        }),
        maybe(analysis::Overlap{text(), wide(), word()}),
        maybe(place()),
        maybe(analysis::TensorMemoryLifetime{word(), maybe(word()), list([&] { return word(); })}),
        maybe(analysis::HangCause{text(), list([&] { return word(); })}),
        wide(),
        wide(),
        bits_() % 2 == 0 ? analysis::SharedEvidence(evidence()) : analysis::SharedEvidence()};
  }

  analysis::CtaIndex cta() { return {word(), word(), word()}; }

  analysis::Evidence evidence() {
    const analysis::Listing listing{{word(), text()}, {word(), text()}};
    const analysis::Timeline timeline{{{cta(), word(), text()}, {cta(), word(), text()}},
                                      {{1, text(), text(), {}, word(), maybe(place())}, {}},
                                      {{1, 0, text(), text()}}};
    const analysis::WaitGraph graph{{{text(), text(), list([&] { return text(); }), {1}, {0}}},
                                    {{0, cta(), {3, 4}, place()}, {}},
                                    wide()};
    const analysis::WarpMap map{
        32,        wide(),
        wide(),    maybe(wide()),
        {place()}, {{wide(), {cta()}, {{word(), word(), text(), maybe(0U)}}}}};
    return {{listing, {}}, maybe(timeline), maybe(graph), maybe(map)};
  }

  std::mt19937_64 bits_;
};

TEST(ReportJson, AnyReportSurvivesARoundTrip) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const Report report = RandomReports(seed).report();
    ASSERT_TRUE(must(parse_report(report_json(report))) == report) << "seed " << seed;
  }
}

TEST(ReportJson, RefusesEvidenceWhoseIndexLeadsNowhere) {
  Finding finding = sample_race();
  finding.evidence = analysis::SharedEvidence({.timeline = {{{{}}, {{.side = 2}}}}});
  EXPECT_THAT(parse_report(report_json({{finding}})).error().message(),
              HasSubstr("evidence.timeline.events[0].side is not below 2"));
}

TEST(ReportJson, Version1StaysReadable) {
  EXPECT_EQ(must(parse_report(file_text(WARPLENS_SOURCE_DIR "/src/report/testdata/v1.json"))),
            sample_report());
}

TEST(ReportJson, EachFrameAndEachSideWithoutLinesIsALocation) {
  EXPECT_THAT(finding_json(sample_race()),
              HasSubstr(R"("locations":[{"file":"/src/tma.cuh","line":7,"pc":"0x120"},)"
                        R"({"file":"/src/gemm.cu","line":40,"pc":"0x120"},)"
                        R"({"file":"","line":0,"pc":"0x340"}],"category":"DATA_RACE")"));
}

TEST(ReportJson, ListsTensorMemoryViolationsOnlyIfThereAreAny) {
  EXPECT_THAT(report_json(sample_report()),
              HasSubstr(R"("tmem_lifetime_violations":[{"finding":0,"kernel":"tmem",)"
                        R"("dealloc_pc":"0x300","guard_barrier_offset":"0x38",)"
                        R"("ldtm_pcs":["0x200","0x210"]}])"));
  EXPECT_THAT(report_json({}), Not(HasSubstr("tmem_lifetime_violations")));
}

TEST(ReportJson, TheFixedKeysAloneAreEnough) {
  const Report report = must(parse_report(
      R"({"new":1,"unchecked":[],"findings":[{"kind":"k","severity":"warning","kernel":"f",)"
      R"("message":"m","locations":[{"file":"a","line":1,"pc":16},{"file":"b","line":2,"pc":16},)"
      R"({"file":null,"line":null,"pc":"0x20"}]}]})"));
  EXPECT_THAT(
      report.findings.at(0).sides,
      testing::ElementsAre(analysis::Side{.place = {.pc = 16, .frames = {{"a", 1}, {"b", 2}}}},
                           analysis::Side{.place = {.pc = 32}}));
}

TEST(ReportJson, DamageIsAnErrorThatSaysWhere) {
  EXPECT_THAT(error_of(parse_report("{")), HasSubstr("invalid JSON"));
  EXPECT_EQ(error_of(parse_report("[]")), "the top level is not an object");
  EXPECT_EQ(error_of(parse_report(R"({"findings":[]})")), R"(the top level lacks "unchecked")");
  EXPECT_EQ(error_of(parse_report(R"({"findings":[{"kind":"k","severity":"bad"}]})")),
            ".findings[0].severity is not error, warning or info");
  EXPECT_THAT(error_of(parse_report(R"({"version":2})")), HasSubstr("later warplens"));
}

}  // namespace
}  // namespace warplens::report
