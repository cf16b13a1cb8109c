#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "trace/read/convert.h"

namespace warplens::cli {
namespace {

struct ConvertOptions {
  std::string input;
  std::string output;
  std::string format;
  int zstd_level = 0;
};

Result<trace::Format> output_format(const ConvertOptions& options) {
  if (!options.format.empty()) return trace::parse_format(options.format);
  if (const auto format = trace::format_by_suffix(options.output)) return *format;
  return Error{"the name " + options.output + " does not tell a format",
               "end it in .ndjson, .ndjson.zst, .wlt, .log or .clp, or give --format"};
}

Status convert_with_progress(trace::TraceReader& reader, const ConvertOptions& options,
                             trace::Format format) {
  const std::filesystem::path output = options.output == "-" ? "/dev/stdout" : options.output;
  std::error_code ignored;  // Writing reports it.
  std::filesystem::create_directories(output.parent_path(), ignored);
  Progress progress("Converting", "records");
  return trace::convert(reader, output, {format, options.zstd_level}, progress);
}

int run_convert(const ConvertOptions& options) {
  const auto format = output_format(options);
  if (!format.ok()) return fail(format.error(), kExitUsage);
  if (options.output == "-" && *format == trace::Format::kClp) {
    return fail({"clp-s cannot write an archive to standard output", "name a file"}, kExitUsage);
  }
  const auto opened = trace::TraceReader::open(options.input);
  if (!opened.ok()) return fail(opened.error());
  trace::TraceReader& reader = **opened;
  if (const Status converted = convert_with_progress(reader, options, *format); !converted.ok()) {
    return fail(converted.error());
  }
  for (const std::string& warning : reader.warnings()) warn(warning);
  if (reader.outcome().state == trace::Outcome::State::kIncomplete && reader.warnings().empty()) {
    warn(options.input + " is incomplete: " + reader.outcome().reason);
  }
  fmt::print(stderr, "{} records written to {}\n", reader.counts().total(),
             options.output == "-" ? "standard output" : options.output);
  return 0;
}

}  // namespace

Command convert_command() {
  const auto options = std::make_shared<ConvertOptions>();
  return {
      .name = "convert",
      .help = "Write a trace in another format",
      .examples = {"warplens convert trace.wlt trace.ndjson"},
      .options = {{.flags = "IN",
                   .value_name = "FILE",
                   .help = "A trace in any format, or -",
                   .set = if_trace(text_setter(options->input)),
                   .is_required = true},
                  {.flags = "OUT",
                   .value_name = "FILE",
                   .help = "Ends in .ndjson, .ndjson.zst, .wlt, .log or .clp",
                   .set = text_setter(options->output),
                   .is_required = true},
                  {.flags = "--format",
                   .value_name = "FORMAT",
                   .help = "ndjson, zstd, wlt, text or clp, whatever OUT ends in",
                   .set = text_setter(options->format),
                   .suggestions = {"ndjson", "zstd", "wlt", "text", "clp"}},
                  {"--zstd-level", "N", "Compression level, 1 to 22",
                   number_setter(options->zstd_level, 1, 22)}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_convert(*options); },
  };
}

}  // namespace warplens::cli
