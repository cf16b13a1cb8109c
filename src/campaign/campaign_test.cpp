#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <algorithm>
#include <numeric>

#include "campaign/journal.h"
#include "campaign/minimize.h"
#include "support/process.h"
#include "support/shell_words.h"
#include "support/testing.h"

namespace warplens::campaign {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Words = std::vector<std::string>;

struct Search {
  PointSet result;
  size_t tests = 0;
};

Search search(Strategy strategy, size_t count, const std::function<bool(const PointSet&)>& races) {
  Search done{PointSet(count)};
  std::iota(done.result.begin(), done.result.end(), 0U);
  const auto test = [&](const Candidates& sets) {
    for (size_t i = 0; i < sets.count; ++i) {
      ++done.tests;
      if (!must(sets.take(i, races(sets.at(i))))) break;
    }
    return Status();
  };
  must(minimize(strategy, count, test, [&](const PointSet& smaller) {
    ensure(smaller.size() < done.result.size() && std::ranges::includes(done.result, smaller) &&
               races(smaller),
           "each step is a smaller set that reproduces");
    done.result = smaller;
    return Status();
  }));
  return done;
}

TEST(Minimize, BothStrategiesFindExactlyThePointsThatAreNeeded) {
  EXPECT_TRUE(rc::check([](const std::vector<bool>& is_needed, bool is_linear) {
    PointSet needed;
    for (uint32_t i = 0; i < is_needed.size(); ++i) {
      if (is_needed[i]) needed.push_back(i);
    }
    const auto races = [&](const PointSet& set) { return std::ranges::includes(set, needed); };
    const Strategy strategy = is_linear ? Strategy::kLinear : Strategy::kBisect;
    RC_ASSERT(search(strategy, is_needed.size(), races).result == needed);
  }));
}

// One delay can hide what another shows, so a superset need not reproduce.
TEST(Minimize, DdminIsOneMinimalForAnyOracle) {
  EXPECT_TRUE(rc::check([](uint8_t size, uint32_t salt, uint8_t rarity) {
    const size_t count = size % 40;
    const auto races = [&](const PointSet& set) {
      std::string text = std::to_string(salt);
      for (const uint32_t point : set) text += static_cast<char>(point);
      return set.size() == count || std::hash<std::string>()(text) % (rarity % 12 + 2) == 0;
    };
    const PointSet result = search(Strategy::kBisect, count, races).result;
    for (const uint32_t point : result) {
      PointSet fewer = result;
      std::erase(fewer, point);
      RC_ASSERT(!races(fewer));
    }
  }));
}

TEST(Minimize, DdminTestsLogarithmicallyOftenForOnePoint) {
  const auto races = [](const PointSet& set) { return std::ranges::binary_search(set, 0U); };
  EXPECT_EQ(search(Strategy::kBisect, 1024, races).tests, 2 * 10 + 1);
  EXPECT_EQ(search(Strategy::kLinear, 1024, races).tests, 1024);
  const auto any = [](const PointSet& set) { return !set.empty(); };
  EXPECT_EQ(search(Strategy::kBisect, 1024, any).tests, 10 + 1);
}

std::string stored_journal() {
  return file_text(WARPLENS_SOURCE_DIR "/src/campaign/testdata/journal-v1.ndjson");
}

std::string text_of_journal(const JournalContent& content) {
  std::string text = journal_header(content.inputs, content.seed);
  for (const auto& [key, record] : content.records) text += journal_line(key, record);
  return text;
}

TEST(Journal, ReadsAndWritesVersionOne) {
  const JournalContent content = must(parse_journal(stored_journal()));
  EXPECT_EQ(content.seed, UINT64_MAX);
  const TrialRecord& hang = content.records.at("delay-1000-wg-None-attempt-1");
  EXPECT_EQ(hang.verdict, Verdict::kReproduced);
  EXPECT_EQ(hang.result.end, TrialEnd::kTimedOut);
  EXPECT_EQ(text_of_journal(content), stored_journal());
}

TEST(Journal, SurvivesAnEditor) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : stored_journal()) saved += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  EXPECT_EQ(text_of_journal(must(parse_journal(saved))), stored_journal());
}

TEST(Journal, ACutGivesTheWholeLinesBeforeIt) {
  const std::string whole = stored_journal();
  for (size_t size = whole.find('\n'); size <= whole.size(); ++size) {
    const size_t end = whole.rfind('\n', size) + 1;
    EXPECT_EQ(text_of_journal(must(parse_journal(whole.substr(0, size)))), whole.substr(0, end));
  }
}

TEST(Journal, DamageCostsOnlyItsOwnLine) {
  const std::string whole = stored_journal();
  const size_t begin = whole.find('\n') + 1;
  const size_t end = whole.find('\n', begin);
  EXPECT_TRUE(rc::check([&](uint16_t place, const std::string& damage) {
    std::string damaged = whole;
    damaged.replace(begin + place % (end - begin), 1, damage);
    RC_ASSERT(must(parse_journal(damaged)).records.contains("delay-1000-wg-None-attempt-1"));
  }));
  EXPECT_EQ(must(parse_journal(whole + std::string(1 << 20, '['))).records.size(), 2);
}

TEST(Journal, RefusesALaterVersion) {
  EXPECT_THAT(error_of(parse_journal(R"({"type":"campaign_journal","version":2})")),
              HasSubstr("upgrade warplens"));
}

TEST(CommandLine, QuotedWordsComeBack) {
  EXPECT_TRUE(rc::check([](Words words) {
    words.insert(words.begin(), "./app");
    RC_ASSERT(must(command_of_line(join_shell_words(words))) == words);
  }));
}

TEST(CommandLine, IsSplitAsShSplitsIt) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& picks) {
    constexpr std::string_view kAlphabet = "ab= \t'\"\\";
    std::string line = "app ";
    for (const uint8_t pick : picks) line += kAlphabet[pick % kAlphabet.size()];
    const ProcessOutput sh =
        must(run_tool({"/bin/sh", "-c", std::string("printf '<%s>' ") + line}));
    const auto words = command_of_line(line);
    RC_ASSERT(words.ok() == (sh.status == 0));
    std::string printed;
    for (const std::string& word : words.ok() ? *words : Words()) {
      printed.append("<").append(word).append(">");
    }
    RC_ASSERT(printed == sh.out);
  }));
}

TEST(CommandLine, GoesToTheShellOnlyForItsSyntax) {
  for (const char* line : {"a | b", "a \"$X\"", "a *.in", "a > b", "~/a", "X=1 exec a", "a\nb"}) {
    EXPECT_THAT(must(command_of_line(line)), ElementsAre("sh", "-c", line));
  }
  EXPECT_THAT(must(command_of_line("X=1 a '$X|' \\;")), ElementsAre("X=1", "a", "$X|", ";"));
}

}  // namespace
}  // namespace warplens::campaign
