// The table of settings as text: for the main log, and for the manual.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.h"
#include "trace/settings.h"

namespace warplens::trace {
namespace {

constexpr std::string_view kIntroduction = R"(# Settings

<!-- Generated from src/trace/settings_table.cpp. To update it, run trace_test with WARPLENS_UPDATE_DOCS=1. -->

Each flag of `warplens trace` sets the first variable of its row, so the variables work just as well
with `CUDA_INJECTION64_PATH` set by hand. The others are CUTracer's names; the first that is not empty
counts.

Numbers are plain decimals. A bad value is an error that suggests the nearest valid one: `trace` exits
with status 2, and the library prints the error and lets the program run untraced.

`warplens check` takes the flags under "Which launches", "Races", "Sampling" and "Resources", and
`--trace-format`, `--kernel-timeout-s` and `--hang-check`.
Of the variables it inherits only those under "Resources", and warns of any other that is set.

[The runtime](runtime.md) explains the choice of launches, call stacks and the log, and
[Delays](delays.md) the delays.
)";

std::string meaning_of(const SettingSpec& spec) {
  const bool is_only_for_check = spec.under_check == UnderCheck::kOwnFlag;
  return fmt::format("{}{}", is_only_for_check ? "Only for check: " : "", spec.help);
}

}  // namespace

std::vector<std::string> settings_echo(const Settings& settings) {
  std::vector<std::string> lines;
  for (const SettingSpec& spec : setting_specs()) {
    const auto given = settings.given.find(spec.variable);
    const bool is_given = given != settings.given.end();
    if (!is_given && !spec.peer_variable) continue;
    lines.push_back(fmt::format("{} = {} ({})", spec.shown_name(),
                                is_given ? given->second.c_str() : spec.default_text,
                                meaning_of(spec)));
  }
  return lines;
}

std::string settings_page() {
  std::string page(kIntroduction);
  for (const SettingSpec& spec : setting_specs()) {
    if (spec.starts_group) {
      page +=
          fmt::format("\n## {}\n\n| Flag | Variables | Default | Meaning |\n|---|---|---|---|\n",
                      spec.starts_group);
    }
    const std::string ending = spec.value_name
                                   ? fmt::format(" {}", spec.value_name)
                                   : fmt::format("`, `--no-{}", spec.long_flag().substr(2));
    const std::string flags =
        fmt::format("`{}{}`", fmt::join(split_list(spec.flags, ','), "`, `"), ending);
    page += fmt::format("| {} | `{}` | {} | {} |\n", *spec.flags ? flags : "none",
                        fmt::join(spec.variables(), "`, `"), spec.default_text, meaning_of(spec));
  }
  return page;
}

}  // namespace warplens::trace
