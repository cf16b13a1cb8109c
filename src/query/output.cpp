#include "query/output.h"

#include <fcntl.h>
#include <zstd.h>

#include <cerrno>

#include "support/files.h"

namespace warplens::query {

Result<Output> Output::open(const std::filesystem::path& path, bool compress) {
  Output output;
  output.name_ = path.empty() ? "standard output" : path.native();
  std::error_code ignored;  // Opening reports it.
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), ignored);
  output.file_ = FileDescriptor(
      path.empty() ? ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                   : ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!output.file_.valid()) return file_error("write", output.name_);
  if (compress) output.zstd_.reset(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (compress && !output.zstd_) throw std::bad_alloc();
  return output;
}

Status Output::write(bool last) {
  if (zstd_) {
    std::string block(ZSTD_CStreamOutSize(), '\0');
    ZSTD_inBuffer in{text_.data(), text_.size(), 0};
    for (bool done = false; !done;) {
      ZSTD_outBuffer out{block.data(), block.size(), 0};
      const size_t pending =
          ZSTD_compressStream2(zstd_.get(), &out, &in, last ? ZSTD_e_end : ZSTD_e_continue);
      if (ZSTD_isError(pending))
        return Error{"cannot compress " + name_ + ": " + ZSTD_getErrorName(pending)};
      if (!write_all(file_.get(), bytes_of(block).first(out.pos)))
        return file_error("write", name_);
      done = last ? pending == 0 : in.pos == in.size;
    }
  } else if (!write_all(file_.get(), bytes_of(text_))) {
    reader_left_ = errno == EPIPE;
    return file_error("write", name_);
  }
  text_.clear();
  return {};
}

Status Output::finish() {
  WL_TRY(write(true));
  if (!file_.close()) return file_error("write", name_);
  return {};
}

}  // namespace warplens::query
