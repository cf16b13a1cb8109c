#include "runtime/histogram_file.h"

#include <fcntl.h>

#include "support/files.h"

namespace warplens::runtime {

void HistogramFile::add(const trace::RecordBatch& batch) {
  histogram_.add(batch);
  append(histogram_.take_csv());
}

void HistogramFile::append(std::string_view rows) {
  if (rows.empty() || !written_.ok()) return;
  const int opening = std::exchange(created_, true) ? O_APPEND : O_CREAT | O_TRUNC;
  const FileDescriptor file(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | opening, 0666));
  if (!file.valid() || !write_all(file.get(), bytes_of(rows)))
    written_ = file_error("write", path_);
}

void HistogramFile::finish(Log& log) {
  append(histogram_.finish());
  if (!written_.ok()) {
    log.warn_once("unwritable histogram", written_.error().message());
  } else if (created_) {
    log.report("Histogram data dumped to " + path_.native());
  }
}

}  // namespace warplens::runtime
