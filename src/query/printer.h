#pragma once

#include <deque>
#include <unordered_map>

#include "query/output.h"
#include "query/query.h"
#include "query/record.h"
#include "query/spool.h"

namespace warplens::query {

inline constexpr std::string_view kNoRecords = "No records found.\n";

/// Prints one list of records: a whole answer, or one group of it.
class Printer {
 public:
  /// `group` is the group's value as JSON, and `depth` is where a JSON list stands.
  Printer(const Query& query, Output& output, std::string_view group = {}, size_t depth = 0);

  /// Whether every record must pass through survey() before the first is printed.
  bool needs_survey() const;
  Status survey(const Record& record);
  Status print(const Record& record);
  /// A JSON list is left without its line end.
  void finish();

  uint64_t printed() const { return printed_; }

 private:
  struct Column {
    std::string key;
    std::string quoted;
    size_t width = 0;
    std::string_view json;  ///< Of the record at hand.
  };

  Status arrange(const Record& record);
  void add_column(std::string_view key);
  void print_header();
  void print_table_row();
  void print_csv_row();
  /// Leaves the record at hand in `cell_`.
  void make_object();

  const Query& query_;
  Output& output_;
  std::string_view group_;
  size_t depth_;
  std::deque<Column> columns_;  ///< Stay in place, because by_key_ points into them.
  std::unordered_map<std::string_view, Column*> by_key_;
  size_t key_bytes_ = 0;
  std::string cell_;
  uint64_t printed_ = 0;
};

/// The packed records of a window, until they can be printed.
class KeptRecords {
 public:
  explicit KeptRecords(Window window) : window_(window) {}

  Status add(std::string_view packed);
  uint64_t size() const { return std::min(older_count_ + newer_count_, window_.size); }

  /// Prints and forgets them.
  Status print(Printer& printer);

 private:
  Status replay(const std::function<Status(const Record&)>& visit) const;

  Window window_;
  /// The last N records lie in the last two stretches of N.
  Spool older_;
  Spool newer_;
  uint64_t older_count_ = 0;
  uint64_t newer_count_ = 0;
};

}  // namespace warplens::query
