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

enum ExtendedOpcode : uint8_t { kEndSequence = 1, kSetAddress = 2 };

}  // namespace

/// One line program of DWARF 2 to 4. NVIDIA's additions are extended opcodes, and are skipped.
class LineTable::Unit {
 public:
  Unit(LineTable& table, const Places& places, Cursor cursor)
      : table_(table), places_(places), cursor_(cursor), first_file_(table.files_.size()) {}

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
      table_.rows_.try_emplace({place_.section, place_.offset});
      place_ = {};
      file_ = line_ = 1;
    } else if (opcode == kSetAddress) {
      const auto found = places_.find(cursor_.position());
      place_ = found == places_.end() ? CodePlace{} : found->second;
    }
    cursor_.seek(start, length);
  }

  void advance(uint64_t instructions) { place_.offset += instructions * instruction_bytes_; }

  void add_row() {
    if (place_.section == SHN_UNDEF || file_ - 1 >= table_.files_.size() - first_file_) return;
    table_.rows_[{place_.section, place_.offset}] = {first_file_ + file_ - 1, line_};
  }

  LineTable& table_;
  const Places& places_;
  Cursor cursor_;
  size_t first_file_;

  uint8_t instruction_bytes_ = 1;
  int8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  std::vector<uint8_t> operand_counts_;

  CodePlace place_;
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
}

std::optional<SourceLine> LineTable::find(SectionIndex section, uint32_t offset) const {
  auto row = rows_.upper_bound({section, offset});
  if (row == rows_.begin()) return std::nullopt;
  --row;
  if (row->first.first != section || row->second.line == 0) return std::nullopt;
  return SourceLine{files_[row->second.file], row->second.line};
}

}  // namespace warplens::cubin
