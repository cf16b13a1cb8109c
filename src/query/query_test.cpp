#include <gtest/gtest.h>

#include <algorithm>

#include "query/plain_line.h"
#include "query/spool.h"
#include "trace/read/json.h"
#include "trace/read/line_source.h"

namespace warplens::query {
namespace {

/// Returns whether the line was taken, after checking what was taken against simdjson, and that
/// vectors of every width agree.
bool split_and_check(trace::JsonParser& parser, const std::string& line) {
  const std::string padded = line + std::string(trace::LineSource::kPadding, '1');
  Record record;
  const bool taken = split_plain_line({padded.data(), line.size()}, record);
  for (const LineSplitter split : usable_splitters()) {
    Record other;
    EXPECT_EQ(split({padded.data(), line.size()}, other), taken) << line;
    EXPECT_TRUE(!taken || other == record) << line;
  }
  if (!taken) return false;
  const auto object = parser.parse_object(line, false);
  EXPECT_TRUE(object.ok()) << line;
  if (!object.ok()) return true;
  size_t index = 0;
  for (const auto [key, value] : *object) {
    std::string json;
    trace::append_compact(value, json);
    EXPECT_EQ(record.at(index++), (Member{key, json})) << line;
  }
  EXPECT_EQ(index, record.size());
  return true;
}

void check_every_change_of_one_byte(const std::string& line, size_t from = 0) {
  trace::JsonParser parser;
  ASSERT_TRUE(split_and_check(parser, line)) << line;
  for (size_t at = from; at < line.size(); ++at) {
    split_and_check(parser, std::string(line).erase(at, 1));
    for (const char c : std::string_view("01,:[]{}\"\\ -x\t\xff")) {
      split_and_check(parser, std::string(line).replace(at, 1, 1, c));
      split_and_check(parser, std::string(line).insert(at, 1, c));
    }
  }
}

TEST(PlainLine, TakesNoChangeOfOneByteThatAParserRefuses) {
  check_every_change_of_one_byte(
      R"({"a":"0x10","cta":[0,10,2],"on":true,"none":[],"regs":[[1,200,30000,4,50],[],[0,7]],)"
      R"("n":105,"last":[[9]]})");
}

TEST(PlainLine, SeesDamageWhereverABlockEnds) {
  for (size_t length = 40; length < 132; ++length) {
    std::string numbers = length % 2 ? "7" : "17";
    while (numbers.size() < length) numbers += ",3";
    check_every_change_of_one_byte(R"({"a":[[)" + numbers + R"(],[10,0]],"b":1})", length);
    check_every_change_of_one_byte(R"({"a":[)" + numbers + ",10]}", length);
    check_every_change_of_one_byte(R"({"a":")" + numbers + R"(","b":"c"})", length);
  }
}

TEST(PlainLine, TakesNoShortListThatAParserRefuses) {
  trace::JsonParser parser;
  constexpr std::string_view kAlphabet = "01,[]";
  size_t taken = 0;
  // Counts in bijective base 5, which spells every text of up to 7 letters.
  for (size_t code = 0; code < 97656; ++code) {
    std::string line = R"({"a":[)";
    for (size_t rest = code; rest > 0; rest = (rest - 1) / kAlphabet.size()) {
      line += kAlphabet[(rest - 1) % kAlphabet.size()];
    }
    taken += split_and_check(parser, line + "]}");
  }
  EXPECT_GT(taken, 100U);
}

TEST(Sorter, IsStableAcrossRunsOnDisk) {
  Sorter sorter(1000);
  std::vector<std::pair<std::string, std::string>> expected, sorted;
  for (int i = 0; i < 3000; ++i) {
    const std::string value = i == 70 ? std::string(50000, 'x') : std::to_string(i);
    expected.emplace_back(std::to_string(i * 7919 % 101), value);
    ASSERT_TRUE(sorter.add(expected.back().first, value).ok());
  }
  std::ranges::stable_sort(expected, {}, &std::pair<std::string, std::string>::first);
  const Status replayed = sorter.replay([&](std::string_view key, std::string_view value) {
    sorted.emplace_back(key, value);
    return Status();
  });
  ASSERT_TRUE(replayed.ok());
  EXPECT_EQ(sorted, expected);
}

}  // namespace
}  // namespace warplens::query
