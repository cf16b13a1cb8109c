#include "runtime/testing/output.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/testing/fake_gpu.h"
#include "trace/read/reader.h"

namespace warplens::runtime::fake {
namespace {

namespace fs = std::filesystem;

void check_batch(const trace::RecordBatch& batch, std::span<const trace::Site> sites,
                 ReadTrace& result) {
  const uint32_t* words = batch.words().data();
  for (const trace::RecordHead& head : batch.heads()) {
    const uint32_t index = result.records_by_warp[head.warp]++;
    const uint32_t count = sites[head.site].payload_words();
    bool right = (count > 0) == has_payload(index);
    for (uint32_t lane = 0; lane < count; ++lane) {
      right = *words++ == expected_value(head.warp, index, lane) && right;
    }
    result.wrong_records += !right;
  }
}

}  // namespace

std::string ReadTrace::summary() const {
  std::string text = std::string(trace::state_name(outcome.state)) + ":";
  if (!outcome.reason.empty()) text += " " + outcome.reason;
  std::map<uint32_t, uint64_t> warps_by_count;
  for (const auto& [warp, count] : records_by_warp) ++warps_by_count[count];
  for (const auto& [count, warps] : warps_by_count) {
    text += " " + std::to_string(warps) + " warps x " + std::to_string(count);
  }
  if (wrong_records > 0) text += " with " + std::to_string(wrong_records) + " wrong";
  return text;
}

ReadTrace read_trace(const fs::path& path) {
  const auto opened = trace::TraceReader::open(path);
  if (!opened.ok()) throw std::runtime_error(opened.error().message());
  trace::TraceReader& reader = **opened;
  ReadTrace result{path.filename(), reader.header().launch, reader.header().kernel->checksum};
  for (trace::RecordBatch batch;;) {
    const Result<bool> more = reader.next(batch);
    if (!more.ok()) throw std::runtime_error(more.error().message());
    if (!*more) break;
    check_batch(batch, reader.sites(), result);
  }
  result.outcome = reader.outcome();
  return result;
}

Folder::Folder() {
  std::string name = fs::temp_directory_path() / "warplens-runtime-XXXXXX";
  ensure(::mkdtemp(name.data()) != nullptr, "a temporary folder can be made");
  path_ = name;
}

Folder::~Folder() { fs::remove_all(path_); }

std::vector<fs::path> Folder::files(std::string_view prefix, std::string_view suffix) const {
  std::vector<fs::path> found;
  for (const auto& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with(prefix) && name.ends_with(suffix)) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

std::vector<ReadTrace> Folder::traces(std::string_view suffix) const {
  std::vector<ReadTrace> found;
  for (const fs::path& file : files("kernel_", suffix)) found.push_back(read_trace(file));
  std::ranges::stable_sort(found, {}, [](const ReadTrace& t) { return t.launch.grid_launch_id; });
  return found;
}

std::vector<std::string> Folder::summaries() const {
  std::vector<std::string> found;
  for (const ReadTrace& trace : traces()) found.push_back(trace.summary());
  return found;
}

std::vector<std::string> Folder::lines(std::string_view text, std::string_view prefix) const {
  std::vector<std::string> found;
  for (const fs::path& path : files(prefix)) {
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      if (line.find(text) != std::string::npos) found.push_back(line);
    }
  }
  return found;
}

}  // namespace warplens::runtime::fake
