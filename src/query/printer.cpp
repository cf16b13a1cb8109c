#include "query/printer.h"

#include <fmt/format.h>

#include <algorithm>

#include "query/value_text.h"
#include "support/json_text.h"

namespace warplens::query {
namespace {

constexpr size_t kMaxColumns = 4096;
constexpr size_t kMaxKeyBytes = size_t{1} << 20;

}  // namespace

Printer::Printer(const Query& query, Output& output, std::string_view group, size_t depth)
    : query_(query), output_(output), group_(group), depth_(depth) {
  for (const std::string& field : query.fields) add_column(field);
}

void Printer::add_column(std::string_view key) {
  Column& column = columns_.emplace_back(Column{std::string(key), json_string(key)});
  if (query_.header) column.width = make_printable(cell_.assign(key));
  by_key_.emplace(column.key, &column);
  key_bytes_ += key.size();
}

Status Printer::arrange(const Record& record) {
  for (Column& column : columns_) column.json = {};
  for (const auto& [key, json] : record) {
    if (const auto known = by_key_.find(key); known != by_key_.end()) {
      known->second->json = json;
    } else if (query_.fields.empty()) {
      add_column(key);
      columns_.back().json = json;
      if (columns_.size() > kMaxColumns || key_bytes_ > kMaxKeyBytes) {
        return Error{
            fmt::format("the records of {} have more than {} different keys, or {} MiB of them",
                        query_.trace.native(), kMaxColumns, kMaxKeyBytes >> 20),
            "choose some with --fields"};
      }
    }
  }
  return {};
}

bool Printer::needs_survey() const {
  return query_.layout == Layout::kTable ||
         (query_.layout == Layout::kCsv && query_.fields.empty());
}

Status Printer::survey(const Record& record) {
  WL_TRY(arrange(record));
  if (query_.layout != Layout::kTable) return {};
  for (Column& column : columns_) {
    cell_.clear();
    append_cell(column.json, cell_);
    column.width = std::max(column.width, make_printable(cell_));
  }
  return {};
}

Status Printer::print(const Record& record) {
  if (printed_++ == 0 && query_.header) print_header();
  WL_TRY(arrange(record));
  switch (query_.layout) {
    case Layout::kTable: print_table_row(); break;
    case Layout::kCsv: print_csv_row(); break;
    case Layout::kJson:
      output_.text() += printed_ == 1 ? '[' : ',';
      append_line_break(depth_ + 1, output_.text());
      make_object();
      append_indented(cell_, depth_ + 1, output_.text());
      break;
    case Layout::kNdjson:
      make_object();
      output_.text().append(cell_).append(1, '\n');
      break;
  }
  return output_.drain();
}

void Printer::print_header() {
  std::deque<std::string> titles;
  for (Column& column : columns_) {
    column.json = query_.layout == Layout::kTable
                      ? titles.emplace_back(json_string(to_upper_ascii(column.key)))
                      : column.quoted;
  }
  if (query_.layout == Layout::kTable) print_table_row();
  if (query_.layout == Layout::kCsv) print_csv_row();
}

void Printer::print_table_row() {
  std::string& out = output_.text();
  for (const Column& column : columns_) {
    if (&column != &columns_.front()) out += "  ";
    cell_.clear();
    append_cell(column.json, cell_);
    const size_t width = make_printable(cell_);
    out.append(cell_).append(column.width - width, ' ');
  }
  out += '\n';
}

void Printer::print_csv_row() {
  std::string& out = output_.text();
  const size_t start = out.size();
  for (const Column& column : columns_) {
    if (&column != &columns_.front()) out += ',';
    append_csv_field(column.json, out);
  }
  // A blank line would be no row at all.
  out += out.size() == start ? "\"\"\n" : "\n";
}

void Printer::make_object() {
  cell_ = '{';
  const auto add = [&](std::string_view quoted, std::string_view json) {
    if (json.empty()) return;
    if (cell_.size() > 1) cell_ += ',';
    cell_.append(quoted).append(1, ':').append(json);
  };
  for (const Column& column : columns_) add(column.quoted, column.json);
  if (query_.layout == Layout::kNdjson) add(R"("_group")", group_);
  cell_ += '}';
}

void Printer::finish() {
  std::string& out = output_.text();
  if (query_.layout == Layout::kJson) {
    if (printed_ > 0) append_line_break(depth_, out);
    out += printed_ > 0 ? "]" : "[]";
  } else if (printed_ == 0) {
    out += query_.layout == Layout::kTable ? kNoRecords : "\n";
  }
}

Status KeptRecords::add(std::string_view packed) {
  if (newer_count_ == window_.size) {
    if (!window_.from_end || window_.size == 0) return {};
    std::swap(older_, newer_);
    newer_.clear();
    older_count_ = std::exchange(newer_count_, 0);
  }
  ++newer_count_;
  return newer_.add(packed);
}

Status KeptRecords::replay(const std::function<Status(const Record&)>& visit) const {
  uint64_t to_skip = older_count_ + newer_count_ - size();
  Record record;
  const auto visit_packed = [&](std::string_view packed) -> Status {
    if (to_skip > 0) {
      --to_skip;
      return {};
    }
    unpack(packed, record);
    return visit(record);
  };
  WL_TRY(older_.replay(visit_packed));
  return newer_.replay(visit_packed);
}

Status KeptRecords::print(Printer& printer) {
  if (printer.needs_survey()) {
    WL_TRY(replay([&](const Record& record) { return printer.survey(record); }));
  }
  WL_TRY(replay([&](const Record& record) { return printer.print(record); }));
  older_.clear();
  newer_.clear();
  older_count_ = newer_count_ = 0;
  return {};
}

}  // namespace warplens::query
