#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "query/value_text.h"
#include "support/json_text.h"
#include "trace/read/input.h"
#include "validate/validate.h"

namespace warplens::cli {
namespace {

using trace::Format;
using validate::Syntax;
using validate::Verdict;

struct ValidateOptions {
  std::string trace;
  std::string format = "auto";
  bool quiet = false;
  bool json = false;
  bool verbose = false;
};

std::string_view compression(const Verdict& verdict) {
  if (verdict.format == Format::kClp) return "clp";
  return verdict.format == Format::kNdjson ? "none" : "zstd";
}

std::string_view format_title(const Verdict& verdict) {
  if (verdict.syntax == Syntax::kText) return "Text";
  if (verdict.format == Format::kNdjson) return "NDJSON";
  return verdict.format == Format::kZstd ? "NDJSON + Zstd" : format_name(verdict.format);
}

std::string size_text(uint64_t bytes) {
  const double kib = static_cast<double>(bytes) / 1024;
  if (kib < 1) return fmt::format("{} B", bytes);
  return kib < 1024 ? fmt::format("{:.1f} KB", kib) : fmt::format("{:.1f} MB", kib / 1024);
}

void print_json(const Verdict& verdict) {
  std::string json = fmt::format(R"({{"valid":{},"record_count":{},"file_size":{},)",
                                 verdict.valid(), verdict.records, verdict.bytes);
  if (verdict.syntax == Syntax::kJson) {
    json += fmt::format(R"("compression":"{}","message_type":{},)", compression(verdict),
                        verdict.first_type.empty() ? "null" : json_string(verdict.first_type));
  }
  fmt::print("{}\n",
             query::indented(json + fmt::format(R"("errors":{}}})", json_strings(verdict.errors))));
}

void print_text(const Verdict& verdict, bool verbose) {
  if (!verdict.valid()) {
    fmt::print("❌ Validation failed\n");
    for (const std::string& error : verdict.errors) fmt::print("   {}\n", printable(error));
    return;
  }
  fmt::print("✅ Valid trace file\n   Format:       {}\n   Records:      {}\n",
             format_title(verdict), verdict.records);
  if (!verdict.first_type.empty()) fmt::print("   Message type: {}\n", verdict.first_type);
  fmt::print("   File size:    {}\n", size_text(verdict.bytes));
  if (verbose && verdict.format != Format::kNdjson)
    fmt::print("   Compression:  {}\n", compression(verdict));
}

int run_validate(const ValidateOptions& options) {
  const std::optional<Syntax> syntax =
      options.format == "auto"
          ? validate::syntax_by_name(options.trace)
          : std::optional(options.format == "text" ? Syntax::kText : Syntax::kJson);
  if (!syntax && options.trace != trace::kStandardInput) {
    return fail(
        {fmt::format("Cannot auto-detect format for {}. Use --format to specify.", options.trace)},
        kExitUsage);
  }
  const Verdict verdict = validate::validate(options.trace, syntax);
  if (!options.quiet) options.json ? print_json(verdict) : print_text(verdict, options.verbose);
  if (!options.quiet && !verdict.incomplete.empty()) {
    warn(options.trace + " is incomplete: " + verdict.incomplete);
  }
  return verdict.valid() ? 0 : kExitFailure;
}

}  // namespace

Command validate_command() {
  const auto options = std::make_shared<ValidateOptions>();
  return {
      .name = "validate",
      .help = "Check a trace's syntax and keys",
      .examples = {"warplens validate --json trace.ndjson"},
      .footer = "Exit status: 0 valid, 1 not valid, 2 bad usage",
      .options = {{.flags = "FILE",
                   .value_name = "FILE",
                   .help = "A trace, a file of launch events, or -",
                   .set = if_trace(text_setter(options->trace)),
                   .is_required = true},
                  {.flags = "-f,--format",
                   .value_name = "TEXT",
                   .help = "By the file's name, unless given",
                   .set = text_setter(options->format),
                   .choices = {"auto", "json", "text"}},
                  {"-q,--quiet", "", "Only set the exit status", switch_setter(options->quiet)},
                  {"--json", "", "Print JSON", switch_setter(options->json)},
                  {"-v,--verbose", "", "Also name the compression",
                   switch_setter(options->verbose)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_validate(*options); },
  };
}

}  // namespace warplens::cli
