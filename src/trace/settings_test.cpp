#include "trace/settings.h"

#include <gmock/gmock.h>

#include <list>

#include "support/testing.h"
#include "trace/naming.h"

namespace warplens::trace {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

Result<Settings> settings_with(const std::vector<std::pair<const char*, const char*>>& variables) {
  std::list<ScopedVariable> scope;
  for (const SettingSpec& spec : setting_specs()) {
    for (const char* variable : spec.variables()) scope.emplace_front(variable, nullptr);
  }
  for (const auto& [name, value] : variables) scope.emplace_front(name, value);
  return settings_from_environment();
}

Settings one(const char* name, const char* value) { return must(settings_with({{name, value}})); }

std::string error(const char* name, const char* value) {
  return error_of(settings_with({{name, value}}));
}

TEST(Settings, FastSetsTwoNumbersThatTheirOwnSettingsOutrank) {
  const std::pair check{kResultsVariable, "/results"}, fast{"WARPLENS_FAST", "1"};
  const auto numbers = [](Result<Settings> read) {
    const Settings settings = must(std::move(read));
    return std::pair(settings.launches.per_shape, settings.selection.end_clusters);
  };
  EXPECT_THAT(numbers(settings_with({check})), Pair(0, 0));
  EXPECT_THAT(numbers(settings_with({fast})), Pair(0, 0));
  EXPECT_THAT(numbers(settings_with({check, fast})), Pair(2, 4));
  EXPECT_THAT(numbers(settings_with({check, fast, {"WARPLENS_PER_SHAPE", "9"}})), Pair(9, 4));
  EXPECT_THAT(numbers(settings_with({check, fast, {"WARPLENS_END_CLUSTERS", "0"}})), Pair(2, 0));
  EXPECT_THAT(error("WARPLENS_PER_SHAPE", "65536"), HasSubstr("65535"));
  EXPECT_THAT(error("WARPLENS_END_CLUSTERS", "1"), HasSubstr("race alone"));
}

TEST(Settings, Defaults) {
  const Settings settings = must(settings_with({{"XDG_CACHE_HOME", nullptr}, {"HOME", "/home/a"}}));
  EXPECT_TRUE(settings.modes.empty());
  EXPECT_FALSE(settings.dump_cubin);
  EXPECT_EQ(settings.output_dir, ".");
  EXPECT_EQ(settings.writer.format, Format::kNdjson);
  EXPECT_EQ(settings.selection, Selection());
  EXPECT_EQ(settings.cpu_callstack, StackMode::kAuto);
  EXPECT_THAT(settings.warnings, IsEmpty());
  EXPECT_EQ(settings.cache_dir, "/home/a/.cache/warplens");
  EXPECT_EQ(one("XDG_CACHE_HOME", "/x").cache_dir, "/x/warplens");
  EXPECT_EQ(one("WARPLENS_CACHE_DIR", "off").cache_dir, "");
}

TEST(Settings, CutracersNamesServeUnlessOursAreSet) {
  const Settings settings = must(settings_with({{"CUTRACER_INSTRUMENT", "opcode_only, reg_trace"},
                                                {"KERNEL_FILTERS", "gemm,, add"},
                                                {"CUTRACER_KERNEL_EVENTS", "1"},
                                                {"CUTRACER_TRACE_SIZE_LIMIT_MB", "3"},
                                                {"WARPLENS_COMPAT", "0.3.0"},
                                                {"CUTRACER_TRACE_FORMAT", "1"},
                                                {"WARPLENS_TRACE_FORMAT", "WLT"}}));
  EXPECT_EQ(settings.modes, ModeSet({Mode::kOpcodeOnly, Mode::kRegTrace}));
  EXPECT_THAT(settings.kernel_filters, ElementsAre("gemm", " add"));
  EXPECT_EQ(settings.writer.format, Format::kWlt);
  EXPECT_EQ(settings.writer.size_limit_bytes, 3U << 20);
  EXPECT_EQ(settings.writer.compat, Compat::kRelease030);
  EXPECT_EQ(settings.kernel_events, KernelEvents::kDedup);
  EXPECT_TRUE(settings.dump_cubin);
}

TEST(Settings, TheOldFormatVariableComesLast) {
  EXPECT_EQ(one("TRACE_FORMAT_NDJSON", "0").writer.format, Format::kText);
  EXPECT_EQ(must(settings_with({{"TRACE_FORMAT_NDJSON", "0"}, {"CUTRACER_TRACE_FORMAT", "3"}}))
                .writer.format,
            Format::kClp);
}

TEST(Settings, CubinDumpCanBeTurnedOff) {
  EXPECT_FALSE(
      must(settings_with({{"WARPLENS_INSTRUMENT", "reg_trace"}, {"CUTRACER_DUMP_CUBIN", "0"}}))
          .dump_cubin);
}

TEST(Settings, WindowCategoriesAndCtas) {
  const Selection selection = must(settings_with({{"INSTR_BEGIN", "3"},
                                                  {"INSTR_END", "9"},
                                                  {"CUTRACER_INSTR_CATEGORIES", "MMA, sync"},
                                                  {"WARPLENS_CTAS", "17,2-3,0-1,4294967295"}}))
                                  .selection;
  EXPECT_EQ(selection, (Selection{.first_instruction = 3,
                                  .end_instruction = 9,
                                  .categories = {Category::kMma, Category::kSync},
                                  .ctas = {{0, 3}, {17, 17}, {UINT32_MAX, UINT32_MAX}}}));
  EXPECT_THAT(error("INSTR_END", "0"), HasSubstr("from 0 up to 0 is empty"));
  EXPECT_THAT(error("WARPLENS_CTAS", "5-2"), HasSubstr("did you mean 2-5?"));
  EXPECT_THAT(error("WARPLENS_CTAS", "1,2-"), HasSubstr("'2-' is not a CTA"));
  EXPECT_THAT(error("WARPLENS_CTAS", "4294967296"), HasSubstr("below 2^32"));
  std::string many;
  for (size_t i = 0; i <= kMaxCtaRanges; ++i) many += std::to_string(2 * i) + ",";
  EXPECT_THAT(error("WARPLENS_CTAS", many.c_str()), HasSubstr("at most 32"));
}

TEST(Settings, PointsFollowTheUsersOrderAndThenAnalyses) {
  const Settings settings =
      must(settings_with({{"CUTRACER_INSTRUMENT", "mem_addr_trace,reg_trace"},
                          {"CUTRACER_ANALYSIS", "proton_instr_histogram"},
                          {"CUTRACER_INSTRUMENT_IPOINT", "b, AFTER,before"}}));
  EXPECT_TRUE(settings.histogram);
  EXPECT_THAT(settings.selection.ipoints, ElementsAre(Pair(Mode::kOpcodeOnly, Ipoint::kBefore),
                                                      Pair(Mode::kRegTrace, Ipoint::kAfter),
                                                      Pair(Mode::kMemAddrTrace, Ipoint::kBefore)));
  EXPECT_THAT(error("CUTRACER_INSTRUMENT_IPOINT", "a"), HasSubstr("one point for each mode"));
}

TEST(Settings, OnePointForAllModes) {
  const Settings settings = must(settings_with(
      {{"CUTRACER_INSTRUMENT", "mem_value_trace"}, {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM", "B"}}));
  EXPECT_EQ(settings.selection.ipoint(Mode::kMemValueTrace), Ipoint::kBefore);
  EXPECT_THAT(settings.warnings, ElementsAre(HasSubstr("no value yet")));
  EXPECT_THAT(error_of(settings_with({{"CUTRACER_INSTRUMENT_IPOINT", "a"},
                                      {"CUTRACER_INSTRUMENT_IPOINT_UNIFORM", "a"}})),
              HasSubstr("only one of the two"));
}

TEST(Settings, AMalformedNumberSuggestsTheNearest) {
  EXPECT_EQ(error("CUTRACER_ZSTD_LEVEL", "23"),
            "CUTRACER_ZSTD_LEVEL: '23' is not a whole number from 1 to 22; did you mean 22?");
  EXPECT_THAT(error("CUTRACER_DELAY_NS", "1e6"), EndsWith("did you mean 1000000?"));
  EXPECT_THAT(error("INSTR_BEGIN", "0x10"), EndsWith("did you mean 16?"));
  EXPECT_THAT(error("WARPLENS_SKIP", "-4"), EndsWith("did you mean 0?"));
  EXPECT_THAT(error("WARPLENS_SKIP", "1,500"), EndsWith("did you mean 1500?"));
  EXPECT_THAT(error("WARPLENS_THREADS", "nan"), EndsWith("from 0 to 256"));
  EXPECT_THAT(error("CUTRACER_DELAY_ENABLE_PROB", "25%"), EndsWith("did you mean 0.25?"));
}

TEST(Settings, AMisspeltWordSuggestsTheNearest) {
  EXPECT_THAT(error("WARPLENS_INSTRUMENT", "reg_traces"),
              HasSubstr("unknown mode 'reg_traces'; did you mean 'reg_trace'?"));
  EXPECT_THAT(error("CUTRACER_ANALYSIS", "histogram"), HasSubstr("mean 'proton_instr_histogram'"));
  EXPECT_THAT(error("CUTRACER_TRACE_FORMAT", "json"), HasSubstr("mean 'ndjson'"));
  EXPECT_THAT(error("CUTRACER_INSTR_CATEGORIES", "mma,synch"), HasSubstr("mean 'sync'"));
  EXPECT_THAT(error("CUTRACER_CPU_CALLSTACK", "auto-gil"), HasSubstr("mean 'auto_gil'"));
  EXPECT_THAT(error("WARPLENS_KERNEL_EVENTS", "yes"), HasSubstr("'yes'; choose from 0, dedup"));
}

TEST(Settings, DelaysAreAskedForInThreeWaysAndWriteNoTrace) {
  for (const char* variable :
       {"CUTRACER_INSTRUMENT", "CUTRACER_ANALYSIS", "CUTRACER_DELAY_DUMP_PATH"}) {
    const Settings settings =
        must(settings_with({{variable, "random_delay"}, {"CUTRACER_DELAY_NS", "5"}}));
    EXPECT_TRUE(settings.delays.enabled && !settings.writes_traces()) << variable;
    EXPECT_THAT(settings.warnings, IsEmpty());
  }
  for (const char* points : {"a,b", "b,a"}) {
    const Settings settings = must(settings_with({{"CUTRACER_INSTRUMENT", "random_delay,reg_trace"},
                                                  {"CUTRACER_INSTRUMENT_IPOINT", points}}));
    EXPECT_EQ(settings.delays.policy.after, *points == 'a');
  }
}

TEST(Settings, ATimelineTakesAFewCtasAndNoOtherRecords) {
  const std::pair timeline("WARPLENS_ANALYSIS", "timeline");
  EXPECT_THAT(must(settings_with({timeline})).selection.ctas, ElementsAre(CtaRange{0, 3}));
  EXPECT_THAT(must(settings_with({timeline, {"WARPLENS_CTAS", "9"}})).selection.ctas,
              ElementsAre(CtaRange{9, 9}));
  EXPECT_THAT(error_of(settings_with({timeline, {"WARPLENS_INSTRUMENT", "race"}})),
              HasSubstr("distort"));
}

TEST(Settings, ADelayOfZeroIsNoticed) {
  EXPECT_THAT(error("CUTRACER_ANALYSIS", "random_delay"), HasSubstr("needs a delay above 0"));
  EXPECT_THAT(one("CUTRACER_INSTRUMENT", "random_delay").warnings,
              ElementsAre(HasSubstr("is 0 ns")));
}

TEST(Settings, AReplayBringsItsPolicy) {
  EXPECT_THAT(error("CUTRACER_DELAY_LOAD_PATH", "/no/such.json"), HasSubstr("/no/such.json"));
  const auto replay_with = [](const char* name, const char* value) {
    return settings_with(
        {{"CUTRACER_DELAY_LOAD_PATH", WARPLENS_SOURCE_DIR "/src/trace/testdata/v1.delays.json"},
         {name, value}});
  };
  const Settings settings = must(replay_with("CUTRACER_ANALYSIS", "random_delay"));
  EXPECT_TRUE(settings.delays.policy == settings.delays.replay->policy);
  EXPECT_TRUE(settings.selects_kernel("gemm", "gemm"));
  EXPECT_FALSE(settings.selects_kernel("other", "other"));
  const Settings reseeded = must(replay_with("WARPLENS_DELAY_SEED", "3"));
  EXPECT_EQ(reseeded.delays.policy.seed, 3U);
  EXPECT_THAT(reseeded.warnings, testing::Contains(HasSubstr("no exact replay")));
  EXPECT_THAT(error_of(replay_with("CUTRACER_DELAY_DUMP_PATH", "x")),
              HasSubstr("recorded and replayed"));
}

TEST(Settings, DelaySettingsAreChecked) {
  for (const char* mask : {"15", "0xF", "017", "0o17", "0b1111"}) {
    EXPECT_EQ(one("CUTRACER_DELAY_WARP_MASK", mask).delays.policy.warp_mask, 15U) << mask;
  }
  EXPECT_EQ(one("CUTRACER_DELAY_WARPGROUP_ID", "0, 7").delays.policy.warp_mask, 0xf000000fU);
  EXPECT_THAT(one("CUTRACER_DELAY_WARP_MASK", "0").warnings, IsEmpty());
  EXPECT_THAT(one("CUTRACER_DELAY_WARPGROUP_ID", "-1").warnings, IsEmpty());
  EXPECT_THAT(one("CUTRACER_DELAY_NS", "5").warnings, ElementsAre(HasSubstr("no effect")));
  EXPECT_THAT(error("CUTRACER_DELAY_WARP_MASK", "09"), HasSubstr("not a 32-bit mask"));
  EXPECT_THAT(error("CUTRACER_DELAY_WARPGROUP_ID", "8"), HasSubstr("from 0 to 7"));
  EXPECT_THAT(error("CUTRACER_DELAY_MIN_NS", "1"), HasSubstr("above the longest"));
}

TEST(Settings, DeadlockDetectionProbesMoreThanItWrites) {
  Settings settings = one("CUTRACER_ANALYSIS", "deadlock_detection");
  EXPECT_EQ(settings.modes, ModeSet({Mode::kRegTrace}));
  EXPECT_EQ(settings.probed_modes(), ModeSet({Mode::kRegTrace, Mode::kRace}));
  EXPECT_THAT(settings.warnings, IsEmpty());
  EXPECT_FALSE(settings.hangs.has_timeout());
  settings.selection.first_instruction = 1;
  EXPECT_EQ(settings.probed_modes(), settings.modes);
}

TEST(Settings, ATimeoutWithNothingTracedWarns) {
  for (const char* variable : {"CUTRACER_KERNEL_TIMEOUT_S", "CUTRACER_NO_DATA_TIMEOUT_S"}) {
    EXPECT_THAT(one(variable, "15").warnings, ElementsAre(HasSubstr("only traced kernels")));
    EXPECT_THAT(one(variable, "0").warnings, IsEmpty());
  }
}

TEST(Settings, EchoCannotBeTakenForALaunch) {
  const auto lines = settings_echo(one("WARPLENS_SKIP", "4"));
  EXPECT_THAT(lines, Contains(StartsWith("WARPLENS_SKIP = 4 (")));
  EXPECT_THAT(lines, Contains(StartsWith("INSTR_END = 4294967295 (")));
  EXPECT_THAT(lines, Each(Not(HasSubstr("LAUNCH"))));
}

TEST(Settings, TheManualIsUpToDate) {
  const char* page = WARPLENS_SOURCE_DIR "/docs/settings.md";
  if (std::getenv("WARPLENS_UPDATE_DOCS")) put_file(page, settings_page());
  EXPECT_EQ(file_text(page), settings_page()) << "run this test with WARPLENS_UPDATE_DOCS=1";
}

TEST(Selects, MatchesEitherName) {
  const std::vector<std::string> filters{"6vec", "scale(float"};
  EXPECT_TRUE(selects({}, "k", "k"));
  EXPECT_TRUE(selects(filters, "_Z6vecaddv", "vecadd()"));
  EXPECT_TRUE(selects(filters, "_Z5scalePf", "scale(float*)"));
  EXPECT_FALSE(selects(filters, "_Z5scalePi", "scale(int*)"));
}

TEST(Selects, RegexNarrowsTheFilters) {
  const Settings settings = must(
      settings_with({{"KERNEL_FILTERS", "float"}, {"WARPLENS_KERNEL_REGEX", "^(scale|add)\\("}}));
  EXPECT_TRUE(settings.selects_kernel("_Z5scalePf", "scale(float*)"));
  EXPECT_FALSE(settings.selects_kernel("_Z5scalePi", "scale(int*)"));
  EXPECT_FALSE(settings.selects_kernel("_Z7rescalePf", "rescale(float*)"));
  EXPECT_THAT(error("WARPLENS_KERNEL_REGEX", "a("), HasSubstr("'a(' is not a regular expression"));
}

TEST(Naming, FollowsCutracerAndStaysInsideTheFolder) {
  EXPECT_EQ(trace_base_name(0x0bc, 2, "_Z1kv"), "kernel_bc_iter2__Z1kv");
  EXPECT_EQ(cubin_file_name(1, "../a b"), "kernel_1_.._a_b.cubin");
  EXPECT_EQ(trace_base_name(1, 0, std::string(400, 'x')),
            "kernel_1_iter0_" + std::string(150, 'x'));
}

}  // namespace
}  // namespace warplens::trace
