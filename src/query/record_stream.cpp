#include "query/record_stream.h"

#include <fmt/format.h>

#include "query/plain_line.h"
#include "support/json_text.h"
#include "support/text.h"
#include "trace/read/json_header.h"
#include "trace/read/limits.h"

namespace warplens::query {
namespace {

using trace::JsonObject;

constexpr std::string_view kHeader = R"("kernel_metadata")";
constexpr std::string_view kCallstack = R"("callstack_def")";
constexpr size_t kMapNodeBytes = 128;

bool describes_later_lines(std::string_view type) { return type == kHeader || type == kCallstack; }

uint64_t count_warps(JsonObject header) {
  std::array<uint32_t, 3> grid{}, block{};
  trace::JsonFields fields(header);
  fields.read("grid", grid);
  fields.read("block", block);
  const auto volume = [](const std::array<uint32_t, 3>& size) {
    return static_cast<__uint128_t>(size[0]) * size[1] * size[2];
  };
  if (!fields.status().ok() || volume(grid) > UINT64_MAX || volume(block) > UINT32_MAX) return 0;
  const __uint128_t warps = volume(grid) * ((volume(block) + trace::kLanes - 1) / trace::kLanes);
  return warps > UINT64_MAX ? 0 : static_cast<uint64_t>(warps);
}

}  // namespace

/// For the lines that are not plain.
struct RecordStream::Parser {
  trace::JsonParser json;
  JsonObject object;
  std::string values;
  std::vector<size_t> ends;

  void fill(Record& record) {
    values.clear();
    ends.clear();
    for (const auto [key, value] : object) {
      trace::append_compact(value, values);
      ends.push_back(values.size());
    }
    record.clear();
    size_t start = 0;
    for (const auto [key, value] : object) {
      const size_t end = ends[record.size()];
      record.push_back({key, std::string_view(values).substr(start, end - start)});
      start = end;
    }
  }
};

RecordStream::RecordStream(std::unique_ptr<trace::TraceLines> lines, bool with_source)
    : lines_(std::move(lines)), parser_(std::make_unique<Parser>()), with_source_(with_source) {}
RecordStream::RecordStream(RecordStream&&) noexcept = default;
RecordStream::~RecordStream() = default;

Result<RecordStream> RecordStream::open(const std::filesystem::path& path, bool with_source) {
  WL_ASSIGN(auto lines, trace::TraceLines::open(path));
  return RecordStream(std::move(lines), with_source);
}

void RecordStream::screen_with(const Filter& filter) {
  Filter own_keys = filter.without(kAddedKeys);
  if (own_keys.empty()) return;
  lines_->screen_with([wanted = std::move(own_keys)](std::string_view line) {
    thread_local Record record;
    return split_plain_line(line, record) && !wanted.matches(record) &&
           !describes_later_lines(value_of(record, "type"));
  });
}

Result<const Record*> RecordStream::next() {
  while (true) {
    WL_ASSIGN(const auto line, lines_->next());
    if (!line) return nullptr;
    std::string_view type;
    const auto whole = parse(*line, type);
    if (!whole.ok()) return lines_->at_line(whole.error());
    if (!*whole) {
      lines_->note_cut_line();
      return nullptr;
    }
    if (type == kCallstack || type == R"("capture_completion")") continue;
    at_header_ = type == kHeader;
    if (type == R"("kernel_launch")") add_caller();
    add_instruction_keys();
    return &record_;
  }
}

Result<bool> RecordStream::parse(const trace::TraceLines::Line& line, std::string_view& type) {
  if (split_plain_line(line.text, record_)) {
    type = value_of(record_, "type");
    if (!describes_later_lines(type)) return true;
  }
  WL_ASSIGN(const auto object, parser_->json.parse_line(line.text, line.terminated));
  if (!object) return false;
  parser_->object = *object;
  parser_->fill(record_);
  type = value_of(record_, "type");
  if (type == kHeader) WL_TRY(read_header());
  if (type == kCallstack) WL_TRY(define_callstack());
  return true;
}

Status RecordStream::read_header() {
  launched_warps_ = count_warps(parser_->object);
  sass_.clear();
  if (JsonObject table; !parser_->object.at_key("instructions").get(table)) {
    for (const auto [key, entry] : table) {
      const auto id = parse_unsigned(key);
      std::string_view text;
      if (!id || *id >= trace::kMaxTableEntries || entry.at_key("sass").get(text)) continue;
      if (*id >= sass_.size()) sass_.resize(*id + 1);
      sass_[*id] = json_string(text);
    }
  }
  return with_source_ ? find_source_lines() : Status();
}

Status RecordStream::find_source_lines() {
  WL_ASSIGN(trace::Metadata metadata, trace::parse_metadata(parser_->object));
  WL_ASSIGN(const auto manifest, trace::read_manifest_of(input().path()));
  if (manifest) trace::merge_manifest(*manifest, metadata);
  source_lines_ = source_lines_of(lines_->kernel() ? *lines_->kernel() : metadata.kernel);
  if (!source_lines_.empty()) return {};
  WL_ASSIGN(source_lines_,
            source_lines_from_cubin(metadata.kernel, metadata.launch.cubin_path, input().path()));
  return {};
}

Status RecordStream::define_callstack() {
  std::vector<std::string> frames;
  trace::JsonFields fields(parser_->object);
  fields.read("frames", frames);
  WL_TRY(fields.status());
  const std::string_view id = value_of(record_, "callstack_id");
  if (frames.empty() || id.empty()) return {};
  const auto [entry, added] =
      callers_.insert_or_assign(std::string(id), json_string(frames.back()));
  if (added) caller_bytes_ += kMapNodeBytes + id.size() + entry->second.size();
  if (caller_bytes_ <= trace::kMaxMetadataBytes) return {};
  return Error{fmt::format("the call stacks need more than the limit of {} MiB",
                           trace::kMaxMetadataBytes >> 20)};
}

void RecordStream::add_caller() {
  const auto caller = callers_.find(value_of(record_, "callstack_id"));
  if (caller != callers_.end()) record_.push_back({"caller", caller->second});
}

void RecordStream::add_instruction_keys() {
  const uint64_t id = parse_unsigned(value_of(record_, "opcode_id")).value_or(UINT64_MAX);
  if (id < sass_.size() && !sass_[id].empty() && value_of(record_, "sass").empty()) {
    record_.push_back({"sass", sass_[id]});
  }
  if (id < source_lines_.size() && !source_lines_[id].line.empty()) {
    record_.push_back({"source_file", source_lines_[id].file});
    record_.push_back({"source_line", source_lines_[id].line});
  }
}

std::vector<std::string> RecordStream::warnings() const {
  std::vector<std::string> warnings = lines_->warnings();
  if (with_source_ && source_lines_.empty()) {
    warnings.push_back(input().path().native() +
                       " has no source lines; build with -lineinfo, and keep the manifest or the "
                       "dumped cubin beside the trace");
  }
  return warnings;
}

}  // namespace warplens::query
