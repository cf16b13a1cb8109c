#include <fmt/format.h>

#include "cli/commands.h"
#include "trace/read/convert.h"

namespace warplens::cli {
namespace {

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

}  // namespace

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

}  // namespace warplens::cli
