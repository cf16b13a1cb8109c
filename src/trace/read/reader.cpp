#include "trace/read/reader.h"

#include <fmt/format.h>

#include "trace/read/limits.h"

namespace warplens::trace {
namespace {

constexpr size_t kBatchRecords = 8192;
constexpr size_t kBatchWords = size_t{128} << 10;

}  // namespace

Result<std::unique_ptr<TraceReader>> TraceReader::open(const std::filesystem::path& path) {
  WL_ASSIGN(OpenedInput opened, open_input(path));
  return open(std::move(opened));
}

Result<std::unique_ptr<TraceReader>> TraceReader::open(OpenedInput opened) {
  auto& [input, format] = opened;
  std::unique_ptr<TraceReader> reader = format == Format::kWlt
                                            ? make_wlt_reader(std::move(input))
                                            : make_ndjson_reader(std::move(input), format);
  WL_TRY(reader->read_header());
  return reader;
}

bool TraceReader::is_full(const RecordBatch& batch) {
  return batch.heads().size() >= kBatchRecords || batch.words().size() >= kBatchWords;
}

Status TraceReader::add_site(Site site) {
  if (site.regs.size() > kMaxSiteRegisters || site.uregs.size() > kMaxSiteRegisters) {
    return Error{fmt::format("a record has more than {} registers", kMaxSiteRegisters)};
  }
  site_table_bytes_ += sizeof site + site.regs.size() + site.uregs.size();
  for (const KeyOverride& change : site.overrides) {
    site_table_bytes_ += sizeof change + change.key.size() + change.json.size();
  }
  if (site_table_bytes_ > kMaxSiteTableBytes) {
    return Error{
        fmt::format("the distinct kinds of record need more than {} MiB", kMaxSiteTableBytes >> 20),
        "remove extra keys whose value differs from record to record"};
  }
  sites_.push_back(std::move(site));
  return {};
}

void TraceReader::warn(const std::string& warning) {
  warnings_.push_back(input_.path().native() + ": " + warning);
}

}  // namespace warplens::trace
