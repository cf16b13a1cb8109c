#include "trace/settings.h"

#include <gmock/gmock.h>

#include <list>

#include "support/testing.h"
#include "trace/naming.h"

namespace warplens::trace {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Result<Settings> settings_with(std::vector<std::pair<const char*, const char*>> variables) {
  std::list<ScopedVariable> scope;
  for (const SettingSpec& spec : setting_specs()) {
    scope.emplace_front(spec.variable, nullptr);
    if (spec.peer_variable) scope.emplace_front(spec.peer_variable, nullptr);
  }
  for (const auto& [name, value] : variables) scope.emplace_front(name, value);
  return settings_from_environment();
}

TEST(Settings, Defaults) {
  const Settings settings = must(settings_with({{"XDG_CACHE_HOME", nullptr}, {"HOME", "/home/a"}}));
  EXPECT_TRUE(settings.modes.empty());
  EXPECT_FALSE(settings.dump_cubin);
  EXPECT_EQ(settings.output_dir, ".");
  EXPECT_EQ(settings.writer.format, Format::kNdjson);
  EXPECT_EQ(settings.cache_dir, "/home/a/.cache/warplens");
  EXPECT_EQ(must(settings_with({{"XDG_CACHE_HOME", "/x"}})).cache_dir, "/x/warplens");
  EXPECT_EQ(must(settings_with({{"WARPLENS_CACHE_DIR", "off"}})).cache_dir, "");
}

TEST(Settings, CutracersNamesServeUnlessOursAreSet) {
  const Settings settings = must(settings_with({{"CUTRACER_INSTRUMENT", "opcode_only, reg_trace"},
                                                {"KERNEL_FILTERS", "gemm,, add"},
                                                {"CUTRACER_KERNEL_EVENTS", "dedup"},
                                                {"CUTRACER_TRACE_FORMAT", "1"},
                                                {"WARPLENS_TRACE_FORMAT", "WLT"}}));
  EXPECT_EQ(settings.modes, ModeSet({Mode::kOpcodeOnly, Mode::kRegTrace}));
  EXPECT_THAT(settings.kernel_filters, ElementsAre("gemm", " add"));
  EXPECT_EQ(settings.writer.format, Format::kWlt);
  EXPECT_TRUE(settings.kernel_events);
  EXPECT_TRUE(settings.dump_cubin);
}

TEST(Settings, CubinDumpCanBeTurnedOff) {
  EXPECT_FALSE(
      must(settings_with({{"WARPLENS_INSTRUMENT", "reg_trace"}, {"CUTRACER_DUMP_CUBIN", "0"}}))
          .dump_cubin);
}

TEST(Settings, ABadValueNamesItsVariable) {
  const auto error = [](const char* name, const char* value) {
    return error_of(settings_with({{name, value}}));
  };
  EXPECT_EQ(error("CUTRACER_ZSTD_LEVEL", "1e6"),
            "CUTRACER_ZSTD_LEVEL: '1e6' is not a whole number from 1 to 22");
  EXPECT_THAT(error("WARPLENS_THREADS", "257"), HasSubstr("from 0 to 256"));
  EXPECT_THAT(error("WARPLENS_INSTRUMENT", "reg_traces"), HasSubstr("unknown mode 'reg_traces'"));
  EXPECT_THAT(error("WARPLENS_KERNEL_EVENTS", "yes"), HasSubstr("unknown value 'yes'"));
  EXPECT_THAT(error("CUTRACER_INSTRUMENT", "tma_trace"), HasSubstr("not supported yet"));
  EXPECT_THAT(error("CUTRACER_TRACE_FORMAT", "clp"), HasSubstr("not supported yet"));
  EXPECT_THAT(error("CUTRACER_ANALYSIS", "random_delay"), HasSubstr("not supported yet"));
}

TEST(Settings, TheManualListsEveryOne) {
  const std::string manual = file_text(WARPLENS_SOURCE_DIR "/docs/cli.md");
  for (const SettingSpec& spec : setting_specs()) EXPECT_THAT(manual, HasSubstr(spec.variable));
}

TEST(Selects, MatchesEitherName) {
  const std::vector<std::string> filters{"6vec", "scale(float"};
  EXPECT_TRUE(selects({}, "k", "k"));
  EXPECT_TRUE(selects(filters, "_Z6vecaddv", "vecadd()"));
  EXPECT_TRUE(selects(filters, "_Z5scalePf", "scale(float*)"));
  EXPECT_FALSE(selects(filters, "_Z5scalePi", "scale(int*)"));
}

TEST(Naming, FollowsCutracerAndStaysInsideTheFolder) {
  EXPECT_EQ(trace_base_name(0x0bc, 2, "_Z1kv"), "kernel_bc_iter2__Z1kv");
  EXPECT_EQ(cubin_file_name(1, "../a b"), "kernel_1_.._a_b.cubin");
  EXPECT_EQ(trace_base_name(1, 0, std::string(400, 'x')),
            "kernel_1_iter0_" + std::string(150, 'x'));
}

}  // namespace
}  // namespace warplens::trace
