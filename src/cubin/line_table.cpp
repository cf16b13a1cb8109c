#include "cubin/line_table.h"

#include <algorithm>

namespace warplens::cubin {
namespace {

/// Reads zeros past the end, so that its users check once per loop and not once per field.
class Cursor {
 public:
  Cursor(ByteView bytes, size_t position) : bytes_(bytes), position_(position) {}

  bool done() const { return position_ >= bytes_.size(); }
  size_t position() const { return position_; }
  void seek(size_t from, uint64_t distance) {
    position_ = from + std::min<uint64_t>(distance, bytes_.size());
  }

  template <typename T>
  T fixed() {
    const T value = contains(bytes_, position_, sizeof(T)) ? load<T>(bytes_, position_) : T{};
    position_ += sizeof(T);
    return value;
  }

  uint64_t leb(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const auto byte = fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      return is_signed && (byte & 0x40) != 0 ? value | ~uint64_t{0} << (shift + 7) : value;
    }
    return value;
  }

  std::string text() {
    std::string characters;
    while (const char character = fixed<char>()) characters += character;
    return characters;
  }

 private:
  ByteView bytes_;
  size_t position_;
};

struct CodePlace {
  SectionIndex section = 0;
  uint64_t offset = 0;
};

/// What each relocated address in the section refers to.
using Places = std::map<uint64_t, CodePlace>;

enum StandardOpcode : uint8_t {
  kExtended = 0,
  kCopy = 1,
  kAdvancePc = 2,
  kAdvanceLine = 3,
  kSetFile = 4,
  kConstAddPc = 8,
  kFixedAdvancePc = 9,
};

enum ExtendedOpcode : uint8_t { kEndSequence = 1, kSetAddress = 2, kNvidiaInlinedCall = 0x90 };

/// Far beyond real code. It bounds the work on a damaged table.
constexpr size_t kMaxInlineDepth = 128;

}  // namespace

/// One line program of DWARF 2 to 4. NVIDIA adds a register, the context: the row of the call that
/// the code was inlined at, counted from 1 in its sequence, or 0.
class LineTable::Unit {
 public:
  Unit(LineTable& table, const Places& places, Cursor cursor)
      : table_(table),
        places_(places),
        cursor_(cursor),
        first_file_(table.files_.size()),
        first_row_(table.rows_.size()) {}

  void run() {
    if (!read_header()) return;
    while (!cursor_.done()) step(cursor_.fixed<uint8_t>());
  }

 private:
  bool read_header() {
    const auto version = cursor_.fixed<uint16_t>();
    const auto header_bytes = cursor_.fixed<uint32_t>();
    const size_t header_start = cursor_.position();
    if (version < 2 || version > 4) return false;
    instruction_bytes_ = cursor_.fixed<uint8_t>();
    cursor_.seek(cursor_.position(), version == 4 ? 2 : 1);
    line_base_ = cursor_.fixed<int8_t>();
    line_range_ = cursor_.fixed<uint8_t>();
    operand_counts_.resize(cursor_.fixed<uint8_t>());
    for (size_t i = 1; i < operand_counts_.size(); ++i)
      operand_counts_[i] = cursor_.fixed<uint8_t>();
    read_files();
    cursor_.seek(header_start, header_bytes);
    return line_range_ != 0 && !operand_counts_.empty();
  }

  void read_files() {
    std::vector<std::string> folders;
    for (std::string folder; !(folder = cursor_.text()).empty();) folders.push_back(folder);
    for (std::string name; !(name = cursor_.text()).empty();) {
      const uint64_t folder = cursor_.leb() - 1;
      cursor_.leb();  // Modification time.
      cursor_.leb();  // Size.
      const bool relative = folder < folders.size() && !name.starts_with('/');
      table_.files_.push_back(relative ? folders[folder] + "/" + name : name);
    }
  }

  void step(uint8_t opcode) {
    if (opcode >= operand_counts_.size()) {
      const auto special = static_cast<int>(opcode - operand_counts_.size());
      advance(special / line_range_);
      line_ += line_base_ + special % line_range_;
      add_row();
      return;
    }
    switch (opcode) {
      case kExtended: step_extended(); break;
      case kCopy: add_row(); break;
      case kAdvancePc: advance(cursor_.leb()); break;
      case kAdvanceLine: line_ += cursor_.leb(true); break;
      case kSetFile: file_ = cursor_.leb(); break;
      case kConstAddPc: advance((255 - operand_counts_.size()) / line_range_); break;
      case kFixedAdvancePc: place_.offset += cursor_.fixed<uint16_t>(); break;
      default:
        for (unsigned i = 0; i < operand_counts_[opcode]; ++i) cursor_.leb();
    }
  }

  void step_extended() {
    const uint64_t length = cursor_.leb();
    const size_t start = cursor_.position();
    const auto opcode = cursor_.fixed<uint8_t>();
    if (opcode == kEndSequence) {
      add({});
      move_to({});
      file_ = line_ = 1;
      context_ = 0;
      first_row_ = table_.rows_.size();
    } else if (opcode == kSetAddress) {
      const auto found = places_.find(cursor_.position());
      move_to(found == places_.end() ? CodePlace{} : found->second);
    } else if (opcode == kNvidiaInlinedCall) {
      context_ = cursor_.leb();
    }
    cursor_.seek(start, length);
  }

  void advance(uint64_t instructions) { place_.offset += instructions * instruction_bytes_; }

  void move_to(CodePlace place) {
    place_ = place;
    section_ = place.section == SHN_UNDEF ? nullptr : &table_.sections_[place.section];
  }

  void add_row() {
    // Even a useless row takes a number.
    if (file_ - 1 >= table_.files_.size() - first_file_) return table_.rows_.push_back({});
    const bool is_inlined = context_ - 1 < table_.rows_.size() - first_row_;
    add({.file = static_cast<uint32_t>(first_file_ + file_ - 1),
         .line = line_,
         .caller = is_inlined ? static_cast<uint32_t>(first_row_ + context_ - 1) : kNone});
  }

  void add(Row row) {
    row.offset = static_cast<uint32_t>(place_.offset);
    if (section_ != nullptr && row.offset == place_.offset)
      section_->push_back(static_cast<uint32_t>(table_.rows_.size()));
    table_.rows_.push_back(row);
  }

  LineTable& table_;
  const Places& places_;
  Cursor cursor_;
  size_t first_file_;
  size_t first_row_;  ///< Of the sequence.

  uint8_t instruction_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  std::vector<uint8_t> operand_counts_;

  CodePlace place_;
  std::vector<uint32_t>* section_ = nullptr;
  uint64_t context_ = 0;
  uint64_t file_ = 1;
  uint32_t line_ = 1;
};

LineTable::LineTable(const ElfFile& file, const std::vector<RelocationTable>& relocations) {
  const auto section = file.find_section(".debug_line");
  if (!section) return;
  const ByteView bytes = file.content(*section);
  Places places;
  for (const RelocationTable& table : relocations) {
    if (table.target != *section) continue;
    for (const Relocation& relocation : table.entries) {
      const Symbol& symbol = file.symbols()[relocation.symbol];
      const uint64_t addend = table.has_addends
                                  ? relocation.addend
                                  : Cursor(bytes, relocation.offset).fixed<uint64_t>();
      places[relocation.offset] = {symbol.section(), symbol.entry.st_value + addend};
    }
  }
  for (size_t at = 0; contains(bytes, at, 4);) {
    const size_t end = std::min(at + 4 + load<uint32_t>(bytes, at), bytes.size());
    Unit(*this, places, Cursor(bytes.first(end), at + 4)).run();
    at = end;
  }
  // One sequence may start where another ends.
  const auto order = [&](uint32_t row) {
    return std::pair(rows_[row].offset, rows_[row].file != kNone);
  };
  for (auto& [code, rows] : sections_) {
    if (!std::ranges::is_sorted(rows, {}, order)) std::ranges::stable_sort(rows, {}, order);
  }
}

const LineTable::Row* LineTable::row_at(SectionIndex section, uint32_t offset) const {
  const auto found = sections_.find(section);
  if (found == sections_.end()) return nullptr;
  const std::vector<uint32_t>& rows = found->second;
  const auto next =
      std::ranges::upper_bound(rows, offset, {}, [&](uint32_t row) { return rows_[row].offset; });
  if (next == rows.begin()) return nullptr;
  const Row& row = rows_[*std::prev(next)];
  return row.line == 0 ? nullptr : &row;
}

std::optional<SourceLine> LineTable::find(SectionIndex section, uint32_t offset) const {
  const Row* row = row_at(section, offset);
  if (row == nullptr) return std::nullopt;
  return SourceLine{files_[row->file], row->line};
}

std::vector<SourceLine> LineTable::inlined_at(SectionIndex section, uint32_t offset) const {
  std::vector<SourceLine> calls;
  const Row* row = row_at(section, offset);
  for (size_t depth = 0; row != nullptr && row->caller != kNone && depth < kMaxInlineDepth;
       ++depth) {
    row = &rows_[row->caller];
    if (row->line != 0) calls.push_back({files_[row->file], row->line});
  }
  return calls;
}

}  // namespace warplens::cubin
