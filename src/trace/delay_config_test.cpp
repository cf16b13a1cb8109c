#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "support/files.h"
#include "support/testing.h"
#include "trace/delays.h"

namespace warplens::trace {
namespace {

using testing::HasSubstr;

// As CUTracer's format is described, with no key of ours.
constexpr std::string_view kPlain = R"({"delay_ns": 5000, "version": "1.0", "kernels": {"k_ab": {
  "kernel_checksum": "ab", "kernel_name": "k", "timestamp": "2026-01-02T03:04:05.678",
  "instrumentation_points": {
    "160": {"cluster_seed": 7, "delay": 5000, "on": true, "pc": 160, "sass": "STS [R0], R1 ;"},
    "32": {"delay": 5000, "on": false, "pc": 32, "sass": "LDS R1, [R0] ;"}}}}})";

std::string error_after(std::string_view from, std::string_view to,
                        UnknownKeys unknown = UnknownKeys::kIgnore) {
  std::string text(kPlain);
  const auto config = parse_delay_config(text.replace(text.find(from), from.size(), to), unknown);
  return config.ok() ? "" : config.error().message();
}

std::optional<uint32_t> any_or_none() {
  return *rc::gen::arbitrary<bool>() ? std::optional(*rc::gen::arbitrary<uint32_t>())
                                     : std::nullopt;
}

std::string any_text() { return *rc::gen::container<std::string>(rc::gen::inRange<char>(1, 127)); }

DelayConfig any_config() {
  const auto number = [] { return *rc::gen::arbitrary<uint32_t>(); };
  const auto flip = [] { return *rc::gen::arbitrary<bool>(); };
  DelayConfig config{number()};
  if (flip()) {
    config.policy = {DelayMode(number() % 4),
                     *rc::gen::arbitrary<uint64_t>(),
                     number(),
                     number(),
                     any_or_none(),
                     flip()};
  }
  for (uint32_t kernels = number() % 3; kernels > 0; --kernels) {
    KernelDelays& kernel = config.kernels[any_text()] = {any_text(), any_text(), any_text()};
    for (uint32_t points = number() % 4; points > 0; --points) {
      DelayPoint& point = kernel.points[number() * 16] = {any_text(),
                                                          flip(),
                                                          number(),
                                                          any_or_none(),
                                                          DelayMethod(flip()),
                                                          {number(), {}, any_or_none()}};
      if (flip()) point.target.cta = {number(), number(), number()};
      if (flip()) point.frames = {{any_text(), number()}, {any_text(), number()}};
      if (flip()) std::tie(point.function, point.function_pc) = std::pair("callee", number());
    }
  }
  return config;
}

TEST(DelayConfig, SurvivesItsTextAndNoCutIsTakenForWhole) {
  EXPECT_TRUE(rc::check([] {
    const DelayConfig config = any_config();
    const std::string text = delay_config_text(config);
    RC_ASSERT(must(parse_delay_config(text, UnknownKeys::kRefuse)) == config);
    RC_ASSERT(
        !parse_delay_config(text.substr(0, *rc::gen::inRange<size_t>(0, text.size() - 1))).ok());
  }));
}

TEST(DelayConfig, ReadsCutracersHoweverItWasSaved) {
  const DelayConfig config = must(parse_delay_config(kPlain, UnknownKeys::kRefuse));
  EXPECT_FALSE(config.policy);
  const DelayPoint expected{
      .sass = "STS [R0], R1 ;", .on = true, .delay_ns = 5000, .cluster_seed = 7};
  EXPECT_TRUE(config.kernels.at("k_ab").points.at(160) == expected);
  std::string windows = "\xef\xbb\xbf\r\n";
  for (const char c : kPlain) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_TRUE(must(parse_delay_config(windows + "\r\n\r\n")) == config);
  EXPECT_EQ(error_after(R"("kernel_checksum": "ab",)", ""), "");
}

TEST(DelayConfig, NamesWhatIsWrong) {
  EXPECT_THAT(error_after("true", "1"),
              HasSubstr("instrumentation_points.160.on is not true or false"));
  EXPECT_THAT(error_after(R"("delay": 5000)", R"("delay": 4294967296)"),
              HasSubstr("160.delay is not a whole"));
  EXPECT_THAT(error_after(R"("160")", R"("0xa0")"), HasSubstr("decimal offset"));
  EXPECT_THAT(error_after("1.0", "2.0"), HasSubstr("upgrade warplens"));
  EXPECT_THAT(error_after("{", R"({"warplens": {"version": 2}, )"), HasSubstr("upgrade warplens"));
  EXPECT_THAT(error_after("5000", std::string(100000, '[')), HasSubstr("nests over 16 deep"));
  EXPECT_EQ(error_after("cluster_seed", "note"), "");
  EXPECT_THAT(error_after("cluster_seed", "note", UnknownKeys::kRefuse),
              HasSubstr("160.note is not a known key"));
}

TEST(DelayConfig, OpensVersion1) {
  const DelayConfig config = must(read_delay_config(
      WARPLENS_SOURCE_DIR "/src/trace/testdata/v1.delays.json", UnknownKeys::kRefuse));
  EXPECT_TRUE(
      (config.policy == DelayPolicy{DelayMode::kFixed, 18446744073709551615U, 10, 0xf0, 1, true}));
  const auto& points = config.kernels.at("gemm_9f").points;
  EXPECT_TRUE((points.at(16) == DelayPoint{"STS [R0], R1 ;",
                                           true,
                                           20000,
                                           5,
                                           DelayMethod::kStall,
                                           {0x10, {{1, 2, 3}}, 0},
                                           {{"a.cuh", 3}, {"gemm.cu", 40}}}));
  EXPECT_TRUE((
      points.at(4096) ==
      DelayPoint{
          "UBLKCP.G.S [UR6], [UR5], UR8 ;", false, 7, {}, DelayMethod::kSlow, {}, {}, "send", 64}));
}

}  // namespace
}  // namespace warplens::trace
