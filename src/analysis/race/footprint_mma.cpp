// The bytes of wgmma and tcgen05 operands, after the PTX manual's canonical layouts.
//
// A matrix is a grid of atoms. An atom is 8 rows of one swizzle span each, back to back, and a row
// runs along K, or along M or N if the matrix is transposed. The descriptor's two offsets step from
// atom to atom. The swizzle applies to the resulting address, so a start may lie inside an atom.
#include <optional>

#include "analysis/race/footprint.h"
#include "analysis/race/footprint_writer.h"

namespace warplens::analysis::race {
namespace {

constexpr uint32_t kMaxRows = 256;
constexpr uint32_t kMaxDepthBytes = 64;  ///< Along K, of a sparse MMA's B.
constexpr uint32_t kRowsPerWarp = 16;
constexpr uint32_t kWarpsPerGroup = 4;

struct Atom {
  uint32_t span = kChunkBytes;
  uint32_t rows = 8;
  Swizzle swizzle;
};

std::optional<Atom> atom_of(std::string_view swizzle) {
  if (swizzle == "128B") return Atom{.span = 128, .swizzle = Swizzle::across(128)};
  if (swizzle == "64B") return Atom{.span = 64, .swizzle = Swizzle::across(64)};
  if (swizzle == "32B") return Atom{.span = 32, .swizzle = Swizzle::across(32)};
  if (swizzle == "NONE") return Atom{};
  if (swizzle == "128B_ATOM_32B") return Atom{128, 4, {.line_mask = 3, .shift = 1}};
  return std::nullopt;
}

/// The room that an element takes; 0 if unknown.
uint32_t element_bits(std::string_view opcode, std::string_view type) {
  if (type == "f16" || type == "bf16") return 16;
  if (type == "tf32") return 32;
  if (type == "b1") return 1;
  if (type.empty()) return 0;
  // Elsewhere, 16 elements of 4 or 6 bits are padded to 16 bytes.
  return opcode == "UTCOMMA" ? 4 : 8;
}

/// Part of a matrix, in elements.
struct Slice {
  uint32_t first = 0;  ///< Along M or N.
  uint32_t count = 0;
  uint32_t depth = 0;  ///< Along K.
};

bool add_matrix(std::string_view opcode, const MmaInput& input, std::optional<uint32_t> start,
                uint32_t base_offset, Slice slice, FootprintWriter& writer) {
  if (!start || !input.layout || *start >= kMaxSharedBytes || *start % kChunkBytes != 0)
    return false;
  auto atom = atom_of(input.layout->swizzle);
  const uint32_t bits = element_bits(opcode, input.type);
  if (!atom || bits == 0 || slice.count == 0 || slice.count > kMaxRows) return false;
  if (slice.depth == 0 || slice.depth > 8 * kMaxDepthBytes / bits) return false;
  atom->swizzle.phase = base_offset;

  const bool swizzled = atom->span > kChunkBytes;
  uint64_t row_step = input.layout->stride, column_step = input.layout->leading_offset;
  uint32_t first_row = slice.first, rows = slice.count;
  uint32_t first_byte = 0, row_bits = slice.depth * bits;
  if (input.transposed) {
    if (!swizzled) std::swap(row_step, column_step);
    first_row = 0;
    rows = slice.depth;
    first_byte = slice.first * bits / 8;
    row_bits = slice.count * bits;
  } else if (swizzled && (atom->rows != 8 || *start % atom->span + row_bits / 8 > atom->span)) {
    return false;  // No canonical layout has K leave its atom.
  }
  if (row_bits % (8 * kChunkBytes) != 0 || rows % atom->rows != 0) return false;

  const uint32_t end_byte = first_byte + row_bits / 8;
  for (uint32_t row = first_row; row < first_row + rows; row += atom->rows) {
    const uint64_t row_start = *start + row / atom->rows * row_step;
    for (uint32_t byte = first_byte; byte < end_byte;) {
      const uint32_t inside = byte % atom->span;
      const uint32_t width = std::min(atom->span - inside, end_byte - byte);
      const uint64_t address = row_start + byte / atom->span * column_step + inside;
      if (address + uint64_t{atom->rows - 1} * atom->span + width > kMaxSharedBytes) return false;
      writer.add_rows(static_cast<uint32_t>(address), atom->rows, width, atom->span, atom->swizzle);
      byte += width;
    }
  }
  return true;
}

bool add_both(const MmaExecution& mma, uint32_t warp_in_group, FootprintWriter writer) {
  const MmaForm& form = mma.form;
  if (form.cta_group != 1 && form.cta_group != 2) return false;
  // A sparse A is stored without its zeros. Each CTA of a pair holds half of A and half of B.
  Slice a{.count = form.m / form.cta_group, .depth = form.sparse ? form.k / 2 : form.k};
  const Slice b{.count = form.n / form.cta_group, .depth = form.k};
  if (!form.opcode.starts_with("UTC")) {
    if (form.m != kWarpsPerGroup * kRowsPerWarp || warp_in_group >= kWarpsPerGroup) return false;
    a.first = warp_in_group * kRowsPerWarp;
    a.count = kRowsPerWarp;
  }
  if (form.a.source == "shared" &&
      !add_matrix(form.opcode, form.a, mma.a_start, mma.a_base_offset, a, writer)) {
    return false;
  }
  return add_matrix(form.opcode, form.b, mma.b_start, mma.b_base_offset, b, writer);
}

}  // namespace

bool add_operands(const MmaExecution& mma, uint32_t warp_in_group, Footprint& out) {
  const size_t before = out.size();
  if (add_both(mma, warp_in_group, FootprintWriter(out))) return true;
  out.resize(before);
  return false;
}

}  // namespace warplens::analysis::race
