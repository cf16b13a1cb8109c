#include "cli/analyze.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "exports/perfetto.h"

namespace warplens::cli {
namespace {

struct ExportOptions {
  std::vector<std::string> paths;
  std::string format;
  std::string output;
};

Result<int> run_export(const ExportOptions& options) {
  WL_ASSIGN(const auto traces, distinct_traces(options.paths));
  for (const std::filesystem::path& trace : traces) {
    if (trace != trace::kStandardInput) WL_TRY(exports::check_has_gpu_times(trace));
  }
  const std::string file = options.output == "-" ? "" : options.output;
  if (!file.empty()) WL_TRY(check_not_an_input(file, options.paths));
  // Standard input cannot be looked at beforehand, so a failure must not cost an existing file.
  std::error_code absent;
  const bool replaces =
      std::filesystem::is_regular_file(std::filesystem::symlink_status(file, absent));
  const std::string written = replaces ? file + ".part" : file;
  WL_ASSIGN(query::Output output, query::Output::open(written, false));
  exports::PerfettoWriter writer(output);
  const int status =
      for_each_trace({traces.begin(), traces.end()}, [&](trace::TraceReader& reader) {
        const Status added = output.reader_left() ? Status() : writer.add(reader);
        return output.reader_left() ? Status() : added;
      });
  const Status finished = writer.finish();
  const bool succeeded = status == 0 && finished.ok();
  if (replaces && !succeeded) std::filesystem::remove(written, absent);
  if (output.reader_left()) return kExitFailure;
  if (status == 0) WL_TRY(finished);
  if (!succeeded || file.empty()) return status;
  if (replaces) std::filesystem::rename(written, file);
  std::fprintf(stderr, "Output written to %s; open it in Perfetto\n", printable(file).c_str());
  return 0;
}

}  // namespace

Command export_command() {
  const auto options = std::make_shared<ExportOptions>();
  return {
      .name = "export",
      .help = "Turn the traces of `trace -a timeline` into a timeline for Perfetto",
      .examples = {"warplens export --format perfetto -o timeline.json ."},
      .options = {traces_option(options->paths),
                  {.flags = "-f,--format",
                   .value_name = "FORMAT",
                   .help = "Default: perfetto",
                   .set = text_setter(options->format),
                   .choices = {"perfetto"}},
                  {"-o,--output", "FILE", "Default: standard output",
                   file_name_setter(options->output)}},
      .run =
          [=](const auto&) {
            const Result<int> status = run_export(*options);
            return status.ok() ? *status : fail(status.error());
          },
  };
}

}  // namespace warplens::cli
