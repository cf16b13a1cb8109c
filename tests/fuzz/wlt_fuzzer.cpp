// Any bytes as a wlt file. Checksums would stop nearly every mutation at the door, so the chunks
// that the input frames are given valid ones first.
#include <sys/mman.h>
#include <unistd.h>

#include "support/bytes.h"
#include "trace/read/reader.h"
#include "trace/wlt_format.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace warplens;
  namespace wlt = trace::wlt;
  Bytes file(data, data + size);
  for (size_t at = wlt::kMagic.size() + sizeof wlt::kNewestVersion;
       contains(file, at, sizeof(wlt::ChunkHeader));) {
    auto header = load<wlt::ChunkHeader>(file, at);
    const size_t content = at + sizeof header;
    header.stored_bytes = std::min<size_t>(header.stored_bytes, size - content);
    if ((header.flags & wlt::kCompressed) == 0) header.decoded_bytes = header.stored_bytes;
    header.content_checksum = wlt::content_checksum(
        {reinterpret_cast<const char*>(file.data()) + content, header.stored_bytes});
    header.header_checksum = wlt::header_checksum(header);
    store(file, at, header);
    at = content + header.stored_bytes;
  }

  const int descriptor = memfd_create("trace", 0);
  ensure(write(descriptor, file.data(), size) == static_cast<ssize_t>(size),
         "the input is written");
  if (auto reader = trace::TraceReader::open("/proc/self/fd/" + std::to_string(descriptor));
      reader.ok()) {
    trace::RecordBatch batch;
    for (auto more = (*reader)->next(batch); more.ok() && *more;) more = (*reader)->next(batch);
  }
  close(descriptor);
  return 0;
}
