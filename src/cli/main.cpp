#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/analyze.h"
#include "cli/command.h"
#include "cli/commands.h"
#include "support/files.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

/// An unset shell variable must not pass for an option that was left out.
std::string refuse_empty(const std::string& name) {
  return name.empty() ? "the file's name is empty" : "";
}

/// CLI11 alone would take "-1" as a huge number and "010" as octal.
CLI::Validator whole_number(uint64_t low, uint64_t high) {
  const auto check = [=](std::string& text) -> std::string {
    const auto number = parse_unsigned(text);
    if (!number || *number < low || *number > high) {
      return fmt::format("'{}' is not a whole number from {} to {}", text, low, high);
    }
    text = std::to_string(*number);
    return {};
  };
  return {check, ""};
}

/// As whole_number, with a sign.
CLI::Validator integer() {
  const auto check = [](std::string& text) -> std::string {
    const std::string sign = text.starts_with('-') ? "-" : "";
    const auto size = parse_unsigned(text.substr(sign.size()));
    if (!size || *size > INT64_MAX) return fmt::format("'{}' is not an integer", text);
    text = fmt::format("{}{}", sign, *size);
    return {};
  };
  return {check, ""};
}

/// What `exists` accepts, or "-" for standard input.
CLI::Validator or_stdin(const CLI::Validator& exists) {
  return {[=](std::string& path) { return path == trace::kStandardInput ? "" : exists(path); }, ""};
}

/// CUTracer's CLP archives are folders.
CLI::Validator one_trace() {
  const auto check = [](std::string& path) {
    return std::filesystem::path(path).extension() == ".clp" ? CLI::ExistingPath(path)
                                                             : CLI::ExistingFile(path);
  };
  return or_stdin({check, ""});
}

void add_setting(CLI::App& command, const trace::SettingSpec& spec, bool reads_variable,
                 TraceOptions& options) {
  std::string help = fmt::format("{}\nDefault: {}", spec.help, spec.default_text);
  if (reads_variable) {
    help += fmt::format(". Variable: {}{}{}", spec.variable, spec.peer_variable ? " or " : "",
                        spec.peer_variable ? spec.peer_variable : "");
  }
  if (!spec.value_name) {
    const auto set = [&](int64_t count) {
      options.settings[spec.variable] = count > 0 ? "1" : "0";
    };
    command.add_flag_function(fmt::format("{},!--no-{}", spec.flags, spec.flags + 2), set, help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  } else {
    const auto set = [&](const std::string& value) { options.settings[spec.variable] = value; };
    command.add_option_function<std::string>(spec.flags, set, help)->type_name(spec.value_name);
  }
}

CLI::App* add_trace(CLI::App& app, TraceOptions& options) {
  CLI::App* command = app.add_subcommand("trace", "Run a command and trace its GPU kernels");
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (spec.is_flag_of_trace()) add_setting(*command, spec, true, options);
  }
  command->add_option("--library,--cutracer-so", options.library, "The library to inject")
      ->type_name("PATH");
  command->footer("The command follows the options: warplens trace -i reg_trace -o out -- ./app");
  command->prefix_command();
  return command;
}

CLI::App* add_check(CLI::App& app, CheckOptions& options) {
  CLI::App* command =
      app.add_subcommand("check", "Run a command and report its kernels' races and hangs");
  ReportOptions& report = options.report;
  const auto set = [&](const std::string& format) { report.json = format == "json"; };
  command->add_option_function<std::string>("-f,--format", set, "text by default")
      ->check(CLI::IsMember({"text", "json"}));
  command->add_option("-o,--output", report.output, "Write the report to a file")
      ->type_name("FILE");
  command->add_option("--suppress", report.suppressions, kSuppressHelp)->type_name("FILE");
  command->add_option("--sanitizer-log", report.sanitizer_log, kSanitizerLogHelp)
      ->type_name("FILE")
      ->check(refuse_empty);
  command->add_flag("-v,--verbose", report.verbose, kVerboseHelp);
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (!spec.is_flag_of_check()) continue;
    add_setting(*command, spec, spec.under_check == trace::UnderCheck::kFlagOrVariable,
                options.run);
  }
  command->get_option("--trace-format")
      ->description("For --save-traces: wlt, ndjson or zstd\nDefault: wlt");
  command->add_option("--library", options.run.library, "The library to inject")->type_name("PATH");
  command->footer(
      "The command follows the options: warplens check -- ./app\n"
      "Exit status: 0 clean, 1 findings, 2 bad usage, 3 not all was checked, 4 the command failed");
  command->prefix_command();
  return command;
}

CLI::App* add_hang(CLI::App& app, HangOptions& options) {
  constexpr uint64_t kLongestWaitS = 1'000'000;
  CLI::App* command = app.add_subcommand("hang", "Explain why a kernel is stuck, with cuda-gdb");
  command->add_option("-p,--pid", options.pids, "A running process; repeat it for a job's ranks")
      ->transform(whole_number(1, INT32_MAX))
      ->delimiter(',')
      ->type_name("PID");
  command
      ->add_option("--after", options.after_s,
                   "Run the command, and examine it if it lasts this long")
      ->transform(whole_number(0, kLongestWaitS))
      ->type_name("SECONDS");
  command->add_option("--core", options.core, "A GPU core dump")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE");
  const auto set = [&](const std::string& format) { options.report.json = format == "json"; };
  command->add_option_function<std::string>("-f,--format", set, "text by default")
      ->check(CLI::IsMember({"text", "json"}));
  command->add_option("-o,--output", options.report.output, "Write the report to a file")
      ->type_name("FILE");
  command->add_option("--records", options.records, "Save the samples, for `analyze deadlock`")
      ->type_name("FILE");
  command->add_option("--timeout", options.timeout_s, "For each cuda-gdb command; 60 by default")
      ->transform(whole_number(1, kLongestWaitS))
      ->type_name("SECONDS");
  command->add_option("--record-dialogues", options.dialogues)->group("");
  command->add_option("COMMAND", options.command, "With --after, following --");
  command->footer(
      "Exit status: 0 no hang, 1 a hang, 2 bad usage, 3 undecided, 4 the command failed");
  return command;
}

CLI::App* add_instrument(CLI::App& app, InstrumentOptions& options) {
  CLI::App* command = app.add_subcommand("instrument", "Put probes into a cubin, with no GPU");
  command->add_option("CUBIN", options.cubin, "The cubin to read")
      ->required()
      ->check(CLI::ExistingFile.description(""));
  command->add_option("-i,--instrument", options.modes, "Comma list of modes, as for trace")
      ->required()
      ->type_name("MODES");
  command
      ->add_option("-k,--kernel-filters", options.kernel_filters,
                   "Comma list of substrings of kernel names; every kernel by default")
      ->type_name("LIST");
  command->add_option("-o,--output", options.output, "The cubin to write")
      ->required()
      ->type_name("FILE");
  return command;
}

CLI::App* add_convert(CLI::App& app, ConvertOptions& options) {
  CLI::App* command = app.add_subcommand("convert", "Write a trace in another format");
  command->add_option("IN", options.input, "A trace in any format, or -")
      ->required()
      ->check(one_trace());
  command->add_option("OUT", options.output, "Ends in .ndjson, .ndjson.zst, .wlt, .log or .clp")
      ->required();
  command
      ->add_option("--format", options.format,
                   "ndjson, zstd, wlt, text or clp, whatever OUT ends in")
      ->type_name("FORMAT");
  command->add_option("--zstd-level", options.zstd_level, "Compression level, 1 to 22")
      ->transform(whole_number(1, 22))
      ->type_name("N");
  return command;
}

CLI::App* add_info(CLI::App& app, InfoOptions& options) {
  CLI::App* command = app.add_subcommand("info", "Summarise traces");
  command->add_option("TRACE", options.paths, "Traces, folders of traces, or -")
      ->required()
      ->check(or_stdin(CLI::ExistingPath));
  command->add_flag("--json", options.json, "Print a JSON array with one object for each trace");
  command->add_option("--top", options.top, "How many hot spots to list; 10 by default")
      ->transform(whole_number(0, UINT32_MAX))
      ->type_name("N");
  return command;
}

CLI::App* add_query(CLI::App& app, QueryOptions& options) {
  CLI::App* command = app.add_subcommand("query", "Show, filter, group and count records");
  command->option_defaults()->take_last();
  command->add_option("FILE", options.trace, "A trace, a file of launch events, or -")
      ->required()
      ->check(one_trace());
  const auto add_number = [&](const char* flags, auto& target, const char* help) {
    command->add_option(flags, target, help)->transform(integer())->type_name("N");
  };
  add_number("-n,--head", options.head, "Show the first N records; 10 by default");
  add_number("-t,--tail", options.tail, "Show the last N instead");
  command->add_flag("-a,--all-lines", options.all, "Show all instead");
  command
      ->add_option("-f,--filter", options.filters, "Conditions, as in 'warp=3;pc=0x10'. Repeatable")
      ->allow_extra_args(false)
      ->take_all()
      ->type_name("EXPR");
  command->add_option("--format", options.format, "table by default")
      ->check(CLI::IsMember({"table", "json", "csv", "ndjson"}));
  command->add_option("--fields", options.fields, "Comma list of keys; all by default")
      ->type_name("LIST");
  command->add_flag("--no-header", options.no_header, "Leave out the header of a table or CSV");
  command->add_flag("--source", options.source, "Add the keys source_file and source_line");
  command->add_option("-g,--group-by", options.group_by, "Group by this key")->type_name("KEY");
  command->add_flag("--count", options.count, "Only count each group's records");
  add_number("--top", options.top, "Only the N largest counts");
  command->add_option("-o,--output", options.output, "Write to a file")->type_name("FILE");
  command->add_flag("--compress", options.compress, "Compress that file with zstd");
  return command;
}

CLI::App* add_validate(CLI::App& app, ValidateOptions& options) {
  CLI::App* command = app.add_subcommand("validate", "Check a trace's syntax and keys");
  command->add_option("FILE", options.trace, "A trace, a file of launch events, or -")
      ->required()
      ->check(one_trace());
  command->add_option("-f,--format", options.format, "By the file's name, unless given")
      ->check(CLI::IsMember({"auto", "json", "text"}));
  command->add_flag("-q,--quiet", options.quiet, "Only set the exit status");
  command->add_flag("--json", options.json, "Print JSON");
  command->add_flag("-v,--verbose", options.verbose, "Also name the compression");
  return command;
}

CLI::App* add_compare(CLI::App& app, CompareOptions& options) {
  CLI::App* command = app.add_subcommand("compare", "Check that a text trace and another agree");
  command->add_option("TEXT_FILE", options.text_trace, "A text trace, or -")
      ->required()
      ->check(one_trace());
  command->add_option("JSON_FILE", options.json_trace, "A trace in any other format, or -")
      ->required()
      ->check(one_trace());
  command->add_flag("-q,--quiet", options.quiet, "Only set the exit status");
  command->add_flag("--json", options.json, "Print JSON");
  return command;
}

CLI::App* add_sass(CLI::App& app, SassOptions& options) {
  CLI::App* command = app.add_subcommand("sass", "Disassemble a cubin");
  command->add_option("CUBIN", options.cubin, "The cubin to read")
      ->required()
      ->check(CLI::ExistingFile.description(""));
  command->add_option("-o,--output", options.output, "The cubin's name with .sass by default")
      ->type_name("FILE");
  command->add_flag("-G,--no-source-info", options.no_source_info,
                    "Leave out source lines (no -g)");
  command->add_flag("-C,--no-line-info", options.no_line_info, "Also print data sections (no -c)");
  command
      ->add_option("--timeout", options.timeout_s, "Seconds that nvdisasm may take; 60 by default")
      ->transform(whole_number(1, UINT32_MAX))
      ->type_name("N");
  command->add_flag("--stdout", options.to_stdout, "Print it instead");
  return command;
}

void add_analyzer(CLI::App& group, const Analyzer& analyzer, AnalyzeOptions& options) {
  CLI::App* command = group.add_subcommand(analyzer.name, analyzer.help);
  if (analyzer.reads_traces) {
    command->add_option("TRACE", options.paths, "Traces, folders of traces, or -")
        ->required()
        ->check(or_stdin(CLI::ExistingPath));
    const auto set = [&](const std::string& format) { options.json = format == "json"; };
    command->add_option_function<std::string>("-f,--format", set, "text by default")
        ->check(CLI::IsMember({"text", "json"}));
  }
  command->add_option("-o,--output", options.output, "Write to a file")->type_name("FILE");
  for (const AnalyzerOption& option : analyzer.options) {
    const auto set = [&](const std::string& value) { options.given[option.name] = value; };
    if (option.value_name) {
      command->add_option_function<std::string>(option.name, set, option.help)
          ->type_name(option.value_name)
          ->check([=](const std::string& value) {
            return option.value_name == std::string_view("FILE") ? refuse_empty(value) : "";
          });
    } else {
      command->add_flag_callback(
          option.name, [=] { set("1"); }, option.help);
    }
  }
}

CLI::App* add_analyze(CLI::App& app, AnalyzeOptions& options) {
  CLI::App* group = app.add_subcommand("analyze", "Draw conclusions from traces");
  group->require_subcommand(1);
  for (const Analyzer& analyzer : analyzers()) add_analyzer(*group, analyzer, options);
  return group;
}

void add_option(CLI::App& parser, const Option& option) {
  const auto set = [&](const std::string& value) {
    if (const Status taken = option.set(value); !taken.ok()) {
      throw CLI::ValidationError(option.flags.substr(option.flags.rfind(',') + 1),
                                 taken.error().message());
    }
  };
  if (option.value_name.empty()) {
    parser
        .add_flag_function(
            option.flags, [=](int64_t count) { set(count > 0 ? "1" : "0"); }, option.help)
        ->take_last();
    return;
  }
  CLI::Option* added = nullptr;
  if (option.is_repeatable) {
    const auto set_each = [=](const std::vector<std::string>& values) {
      std::ranges::for_each(values, set);
    };
    added =
        parser.add_option_function<std::vector<std::string>>(option.flags, set_each, option.help);
    added->allow_extra_args(!option.flags.starts_with('-'))->take_all();
  } else {
    added = parser.add_option_function<std::string>(option.flags, set, option.help)->take_last();
  }
  added->type_name(option.value_name)->required(option.is_required);
}

void add_command(CLI::App& app, const Command& command) {
  CLI::App* parser = app.add_subcommand(command.name, command.help);
  for (const Option& option : command.options) add_option(*parser, option);
  parser->footer(command.footer);
}

int run(std::vector<std::string> arguments) {
  CLI::App app("Records what every warp of a GPU program executes.", "warplens");
  app.set_version_flag("--version", "warplens, version " WARPLENS_VERSION);
  app.require_subcommand(0, 1);
  TraceOptions trace_options;
  CheckOptions check_options;
  HangOptions hang_options;
  InstrumentOptions instrument_options;
  ConvertOptions convert_options;
  InfoOptions info_options;
  QueryOptions query_options;
  ValidateOptions validate_options;
  CompareOptions compare_options;
  SassOptions sass_options;
  AnalyzeOptions analyze_options;
  const CLI::App* trace = add_trace(app, trace_options);
  const CLI::App* check = add_check(app, check_options);
  const CLI::App* hang = add_hang(app, hang_options);
  const CLI::App* instrument = add_instrument(app, instrument_options);
  const CLI::App* convert = add_convert(app, convert_options);
  const CLI::App* info = add_info(app, info_options);
  const CLI::App* query = add_query(app, query_options);
  const CLI::App* validate = add_validate(app, validate_options);
  const CLI::App* compare = add_compare(app, compare_options);
  const CLI::App* sass = add_sass(app, sass_options);
  const CLI::App* analyze = add_analyze(app, analyze_options);

  std::vector<Command> commands = campaign_commands();
  std::ranges::move(host_commands(), std::back_inserter(commands));
  for (const Command& command : commands) add_command(app, command);
  const auto named =
      std::ranges::find(commands, arguments.empty() ? "" : arguments[0], &Command::name);

  // The traced command's words are not ours to parse.
  std::vector<std::string> after_dashes;
  if (!arguments.empty() &&
      (arguments[0] == "trace" || arguments[0] == "check" || arguments[0] == "hang" ||
       (named != commands.end() && named->takes_command))) {
    const auto dashes = std::ranges::find(arguments, "--");
    after_dashes.assign(dashes, arguments.end());
    arguments.erase(dashes, arguments.end());
  }
  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return fail({error.what(), "see --help"}, kExitUsage);
  }

  if (named != commands.end()) {
    return named->run({after_dashes.begin() + !after_dashes.empty(), after_dashes.end()});
  }
  if (*trace || *check) {
    auto& words = (*trace ? trace_options : check_options.run).command;
    words = (*trace ? trace : check)->remaining();
    const bool dashes_end_options = words.empty() && !after_dashes.empty();
    words.insert(words.end(), after_dashes.begin() + dashes_end_options, after_dashes.end());
    return *trace ? run_trace(trace_options) : run_check(check_options);
  }
  if (*hang) {
    if (!after_dashes.empty())
      hang_options.command.insert(hang_options.command.end(), after_dashes.begin() + 1,
                                  after_dashes.end());
    return run_hang(hang_options);
  }
  if (*instrument) return run_instrument(instrument_options);
  if (*convert) return run_convert(convert_options);
  if (*info) return run_info(info_options);
  if (*query) return run_query(query_options);
  if (*validate) return run_validate(validate_options);
  if (*compare) return run_compare(compare_options);
  if (*sass) return run_sass(sass_options);
  for (const Analyzer& analyzer : analyzers()) {
    if (analyze->got_subcommand(analyzer.name)) return run_analyzer(analyzer, analyze_options);
  }
  fmt::print(stderr, "{}", app.help());
  return kExitUsage;
}

}  // namespace
}  // namespace warplens::cli

int main(int argc, char** argv) {
  using namespace warplens;
  try {
    const int status = cli::run({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0) return cli::fail(file_error("write", "standard output"));
    return status;
  } catch (const std::exception& exception) {
    return cli::fail({exception.what()});
  }
}
