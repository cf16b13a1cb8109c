#include "cli/parser.h"

#include <gmock/gmock.h>

#include <sstream>

#include "cli/root_command.h"
#include "cli/setting_options.h"
#include "support/shell_words.h"
#include "support/testing.h"
#include "support/text.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

struct Parsed {
  int status = 0;
  std::string ran;  ///< As "warplens analyze tma"; empty if nothing did.
  Words program;
  std::string out;
  std::string err;
};

/// Calls `visit` for each command below `parent`, with its whole name.
void for_each_command(Command& parent, const std::string& name,
                      const std::function<void(Command&, const std::string&)>& visit) {
  for (Command& command : parent.subcommands) {
    const std::string whole = std::string(name).append(" ").append(command.name);
    visit(command, whole);
    for_each_command(command, whole, visit);
  }
}

/// Parses a command line with the real descriptions, but runs nothing.
Parsed parse(const std::string& line) {
  Parsed parsed;
  Command root = root_command();
  for_each_command(root, root.name, [&](Command& command, const std::string& name) {
    if (!command.run) return;
    command.run = [&parsed, name, owner_of_options = command.run](Words program) {
      parsed.ran = name;
      parsed.program = std::move(program);
      return 0;
    };
  });
  const Words words = must(command_of_line(line));
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  parsed.status = parse_and_run(root, {words.begin() + 1, words.end()});
  parsed.err = testing::internal::GetCapturedStderr();
  parsed.out = testing::internal::GetCapturedStdout();
  return parsed;
}

/// The command lines on the lines of `help` that start with `label`.
Words command_lines(const std::string& help, const std::string& label) {
  Words found;
  std::istringstream lines(help);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(label)) continue;
    for (size_t at = line.find(" warplens "); at != line.npos;) {
      const size_t end = line.find("; warplens ", at);
      found.push_back(line.substr(at + 1, end == line.npos ? end : end - at - 1));
      at = end == line.npos ? end : end + 1;
    }
  }
  return found;
}

class Parser : public testing::Test {
 protected:
  void SetUp() override { fs::current_path(folder_.path()); }
  void TearDown() override { fs::current_path(start_); }

  /// Any plain word may be an input that has to exist.
  static Parsed parse_with_files(const std::string& line) {
    for (const std::string& word : must(command_of_line(line))) {
      if (word.find('/') == word.npos && !fs::exists(word)) put_file(fs::absolute(word), "");
    }
    return parse(line);
  }

  const fs::path start_ = fs::current_path();
  const TempFolder folder_;
};

TEST_F(Parser, EveryHelpShowsAnExampleAndEveryExampleParses) {
  Command root = root_command();
  for_each_command(root, root.name, [&](Command&, const std::string& name) {
    const Parsed help = parse(name + " --help");
    EXPECT_EQ(help.status, 0) << name;
    bool shows_this_command = false;
    for (const std::string& example : command_lines(help.out, "Example")) {
      const Parsed parsed = parse_with_files(example);
      EXPECT_NE(parsed.ran, "") << example << '\n' << parsed.err;
      shows_this_command |= parsed.ran.starts_with(name);
    }
    EXPECT_TRUE(shows_this_command) << help.out;
  });
}

TEST_F(Parser, TopLevelHelpSaysWhereToStart) {
  const std::string help = parse("warplens --help").out;
  Words shown;
  for (const std::string& line : command_lines(help, "  ")) {
    shown.push_back(parse_with_files(line).ran);
  }
  EXPECT_THAT(shown, testing::IsSupersetOf({"warplens check", "warplens hang", "warplens reproduce",
                                            "warplens trace"}));
  EXPECT_THAT(help, HasSubstr("warplens doctor"));
  EXPECT_THAT(help, Not(HasSubstr("slurm-task")));
  EXPECT_THAT(parse("warplens hang --help").out, Not(HasSubstr("--record-dialogues")));
}

TEST_F(Parser, HelpShowsWhereTheCommandGoesAndPlainSwitches) {
  const std::string help = parse("warplens check --help").out;
  EXPECT_THAT(help, HasSubstr("warplens check [OPTIONS] -- COMMAND...\n"));
  EXPECT_THAT(help, HasSubstr("--fast,--no-fast "));
  EXPECT_THAT(parse("warplens info --help").out, Not(HasSubstr("COMMAND")));
}

TEST_F(Parser, AMisspeltCommandGetsASuggestion) {
  for (const auto& [line, meant] : {std::pair("warplens chekc -- ./app", "check"),
                                    {"warplens analyse tma", "analyze"},
                                    {"warplens analyze data_race out", "data-race"},
                                    {"warplens deadlock out", "analyze deadlock"}}) {
    const Parsed parsed = parse(line);
    EXPECT_EQ(parsed.status, 2) << line;
    EXPECT_THAT(parsed.err, HasSubstr(std::string("did you mean '") + meant + "'?"));
  }
}

TEST_F(Parser, TheProgramsWordsAreLeftAlone) {
  const Words program{"./app", "--help", "--", "x"};
  for (const char* start :
       {"check", "check --", "trace -i race", "hang --after 1 --", "stress --"}) {
    EXPECT_EQ(parse(std::string("warplens ") + start + " ./app --help -- x").program, program);
  }
}

TEST_F(Parser, BadValuesAreBadUsage) {
  put_file(folder_ / "t", "");
  for (const auto& [line, message] : {
           std::pair("check -f xml", "--format: xml not in {text,json,markdown,sarif,html}"),
           {"check -o a -o b", "--output: At Most 1 required but received 2"},
           {"check --sanitizer-log ''", "--sanitizer-log: the file's name is empty"},
           {"analyze data-race t --suppress ''", "--suppress: the file's name is empty"},
           {"analyze", "A subcommand is required"},
           {"hang --pid 1,2 0", "--pid: '0' is not a whole number from 1 to 2147483647"},
           {"info t absent", "TRACE: Path does not exist: absent"},
           {"info t --json=maybe", "Could not convert: --json = maybe"},
           {"query .", "FILE: File is actually a directory: ."},
           {"query t -n x -n 1", "--head: 'x' is not an integer"},
           {"sass absent", "CUBIN: File does not exist: absent"},
       }) {
    const Parsed parsed = parse(std::string("warplens ") + line);
    EXPECT_EQ(parsed.status, 2) << line;
    EXPECT_EQ(parsed.err, std::string("Error: ") + message + "; see --help\n");
  }
  EXPECT_EQ(parse("warplens query t -o a -o b -n -1").status, 0);
}

TEST(SettingSuggestions, AreValuesThatTheSettingAccepts) {
  size_t tried = 0;
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    for (const std::string& word : setting_suggestions(spec.variable)) {
      trace::Settings settings;
      EXPECT_TRUE(spec.apply(word, settings).ok()) << spec.variable << '=' << word;
      ++tried;
    }
  }
  EXPECT_GT(tried, 0U);
}

}  // namespace
}  // namespace warplens::cli
