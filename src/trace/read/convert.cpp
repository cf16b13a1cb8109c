#include "trace/read/convert.h"

#include "trace/file_writer.h"
#include "trace/manifest.h"

namespace warplens::trace {
namespace {

bool would_overwrite(const std::filesystem::path& input, const std::filesystem::path& output) {
  std::error_code ignored;
  return std::filesystem::equivalent(input, output, ignored) ||
         std::filesystem::equivalent(manifest_path(input), output, ignored) ||
         std::filesystem::equivalent(input, manifest_path(output), ignored);
}

Status copy_records(TraceReader& reader, FileWriter& writer, Progress& progress) {
  RecordBatch batch;
  for (bool more = true; more && !writer.failed();) {
    WL_ASSIGN(more, reader.next(batch));
    writer.add_sites(reader.sites().subspan(writer.site_count()));
    writer.write(writer.reserve(batch.heads().size()), batch);
    progress.update(reader.counts().total(), reader.input().fraction());
  }
  if (reader.skipped_data()) {
    return Error{reader.input().path().native() + " holds data that converting would lose",
                 "use the version of warplens that wrote it"};
  }
  return writer.finish(reader.outcome());
}

}  // namespace

Status convert(TraceReader& reader, const std::filesystem::path& output,
               const WriterOptions& options, Progress& progress) {
  if (would_overwrite(reader.input().path(), output)) {
    return Error{"writing " + output.native() + " would overwrite the input",
                 "choose another name"};
  }
  WL_ASSIGN(const auto writer, FileWriter::create(output, reader.header(), options));
  Status copied = copy_records(reader, *writer, progress);
  if (!copied.ok()) writer->remove_files();
  return copied;
}

}  // namespace warplens::trace
