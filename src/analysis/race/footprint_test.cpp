// Footprints against references that place one element at a time.
#include "analysis/race/footprint.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <map>
#include <random>

#include "rewrite/tensor_map.h"
#include "trace/record.h"

namespace warplens::analysis::race {
namespace {

using trace::TmaKind;
using trace::TmaTransfer;
using Lines = std::map<uint64_t, ByteMask>;

constexpr auto kGlobal = static_cast<uint32_t>(trace::MemorySpace::kGlobal);
constexpr auto kShared = static_cast<uint32_t>(trace::MemorySpace::kShared);

void mark(Lines& lines, uint64_t address, uint64_t bytes) {
  for (uint64_t at = address; at < address + bytes; ++at)
    lines[at / kLineBytes] |= ByteMask{1} << at % kLineBytes;
}

Lines range(uint64_t address, uint64_t bytes) {
  Lines lines;
  mark(lines, address, bytes);
  return lines;
}

Lines lines_of(const Footprint& footprint) {
  Lines lines;
  for (size_t i = 0; i < footprint.size(); ++i) {
    EXPECT_TRUE(footprint[i].bytes != 0);
    EXPECT_TRUE(i == 0 || footprint[i - 1].line != footprint[i].line);
    lines[footprint[i].line] |= footprint[i].bytes;
  }
  return lines;
}

/// CuTe's Swizzle<bits, 4, 3>, with the pattern starting at line `phase`.
uint32_t swizzled(uint32_t address, uint32_t bits, uint32_t phase = 0) {
  return address ^ (((address >> 7) - phase) & ((1U << bits) - 1)) << 4;
}

class Footprints : public testing::Test {
 protected:
  uint32_t below(uint64_t bound) { return static_cast<uint32_t>(random_() % bound); }
  uint32_t wild() { return static_cast<uint32_t>(random_()) >> below(32); }

  TmaTransfer random_tile() {
    TmaTransfer tile{.kind = TmaKind::kTiled, .element_bytes = 1U << below(4)};
    trace::TensorMap& map = tile.map;
    map = {.global_address = 0x7f0000000000U + uint64_t{16} * below(64),
           .rank = 1 + below(5),
           .swizzle = below(4)};
    tile.dimensions = map.rank;
    tile.byte_count = tile.element_bytes;
    uint64_t stride = tile.element_bytes;
    for (uint32_t i = 0; i < map.rank; ++i) {
      const uint32_t chunks = 1 + below(map.swizzle == 0 ? 12 : 1U << map.swizzle);
      map.box_dim[i] = i == 0 ? 16 * chunks / tile.element_bytes : 1 + below(24 / map.rank);
      map.element_strides[i] = 1 + below(3);
      map.global_dim[i] = 1 + below(2 * map.box_dim[i] + 2);
      tile.coordinates[i] = static_cast<int32_t>(below(map.global_dim[i] + 3)) - 2;
      tile.byte_count *=
          i == 0 ? map.box_dim[0] : (map.box_dim[i] - 1) / map.element_strides[i] + 1;
      stride = (stride * map.global_dim[i] / 16 + 1 + below(3)) * 16;
      if (i + 1 < map.rank) map.global_strides[i] = stride;
    }
    return tile;
  }

  std::mt19937_64 random_{1};
  Footprint out_;
};

TEST_F(Footprints, RangesAreSplitAtLines) {
  for (int round = 0; round < 300; ++round) {
    const uint32_t address = wild(), bytes = below(500);
    out_.clear();
    add_range(address, bytes, out_);
    ASSERT_TRUE(lines_of(out_) == range(address, bytes)) << address << " " << bytes;
  }
}

TEST_F(Footprints, BulkCopiesHaveAGlobalSideOnlyIfOneEndIsGlobal) {
  TmaTransfer copy{
      .byte_count = 272, .source = {kGlobal}, .destination = {kShared}, .address = 0x7f10};
  ASSERT_TRUE(add_shared_side(copy, 48, out_));
  EXPECT_TRUE(lines_of(std::exchange(out_, {})) == range(48, 272));
  ASSERT_TRUE(add_global_side(copy, out_));
  EXPECT_TRUE(lines_of(std::exchange(out_, {})) == range(0x7f10, 272));
  copy.source.space = kShared;
  EXPECT_TRUE(add_global_side(copy, out_) && out_.empty());
  copy.byte_count = UINT32_MAX;
  EXPECT_FALSE(add_shared_side(copy, 48, out_));
}

void place_elements(const TmaTransfer& tile, uint32_t offset, Lines& shared, Lines& global) {
  const trace::TensorMap& map = tile.map;
  const uint32_t size = tile.element_bytes;
  const uint32_t pitch = map.swizzle == 0 ? map.box_dim[0] * size : 16U << map.swizzle;
  std::array<uint32_t, 5> index{};
  for (uint32_t element = 0; element < tile.byte_count / size; ++element) {
    mark(shared, swizzled(offset + element / map.box_dim[0] * pitch + index[0] * size, map.swizzle),
         size);
    uint64_t address = map.global_address;
    bool inside = true;
    for (uint32_t i = 0; i < map.rank; ++i) {
      const auto coordinate = static_cast<uint64_t>(int64_t{tile.coordinates[i]} + index[i]);
      inside &= coordinate < map.global_dim[i];
      address += coordinate * (i == 0 ? size : map.global_strides[i - 1]);
    }
    if (inside) mark(global, address, size);
    for (uint32_t i = 0; i < map.rank; ++i) {
      index[i] += i == 0 ? 1 : map.element_strides[i];
      if (index[i] < map.box_dim[i]) break;
      index[i] = 0;
    }
  }
}

TEST_F(Footprints, TilesMatchTheirElements) {
  int clipped = 0;
  for (int round = 0; round < 600; ++round) {
    const TmaTransfer tile = random_tile();
    const uint32_t offset = 128 * below(40);
    Lines shared, global;
    place_elements(tile, offset, shared, global);
    ASSERT_TRUE(add_shared_side(tile, offset, out_)) << round;
    ASSERT_TRUE(lines_of(std::exchange(out_, {})) == shared) << round;
    ASSERT_TRUE(add_global_side(tile, out_)) << round;
    ASSERT_TRUE(lines_of(std::exchange(out_, {})) == global) << round;
    clipped += !global.empty() && tile.coordinates[0] < 0;
  }
  EXPECT_GT(clipped, 10);
}

TEST_F(Footprints, Im2colHasASharedSideAlone) {
  // Bytes in 128-byte swizzled rows: 32 channels of 4 pixels.
  const std::array<uint32_t, rewrite::kTensorMapWords> words{0, 0, 3 << 13, 0, 0, 0,        0, 0,
                                                             0, 0, 0,       0, 0, 31 << 24, 0, 3};
  TmaTransfer copy{.kind = TmaKind::kIm2col};
  rewrite::apply_tensor_map(words, copy);
  ASSERT_TRUE(add_shared_side(copy, 1024, out_));
  EXPECT_TRUE(lines_of(std::exchange(out_, {})) == range(1024, 128));

  rewrite::add_im2col_layout(words, copy);
  Lines expected;
  for (uint32_t pixel = 0; pixel < 4; ++pixel) {
    for (const uint32_t channel : {0, 16})
      mark(expected, swizzled(1024 + 128 * pixel + channel, 3), 16);
  }
  ASSERT_TRUE(add_shared_side(copy, 1024, out_));
  EXPECT_TRUE(lines_of(out_) == expected);
  EXPECT_FALSE(add_global_side(copy, out_));
}

TEST_F(Footprints, Im2colStoreWalksRowsAndStopsAtTheLastImage) {
  TmaTransfer store{.kind = TmaKind::kIm2col,
                    .element_count = 4 * 8,
                    .element_bytes = 4,
                    .destination = {static_cast<uint32_t>(trace::MemorySpace::kGlobal)},
                    .coordinates = {4, 1, 1, 0},
                    .map = {0x1000, {8, 2, 2, 2}, {32, 64, 256}, {4}, {1, 1, 1, 1}, 4}};
  Lines expected;
  for (const uint32_t pixel : {96, 256, 288, 320, 352}) mark(expected, 0x1000 + pixel + 16, 16);
  ASSERT_TRUE(add_global_side(store, out_));
  EXPECT_TRUE(lines_of(out_) == expected);
  store.map.box_dim[1] = 1;
  EXPECT_FALSE(add_global_side(store, out_));
}

TEST_F(Footprints, InterleavedAndPackedTensorsAreUnknown) {
  TmaTransfer interleaved = random_tile(), packed = interleaved;
  interleaved.map.interleave = 1;
  packed.map.data_type = 14;
  for (const TmaTransfer& tile : {interleaved, packed})
    EXPECT_FALSE(add_shared_side(tile, 0, out_) || add_global_side(tile, out_));
}

TEST_F(Footprints, DamagedCopiesGiveLittleOrNothing) {
  for (int round = 0; round < 5000; ++round) {
    auto words = std::bit_cast<std::array<uint32_t, trace::kTmaTransferWords>>(random_tile());
    for (int i = 0; i < 3; ++i) words[below(words.size())] = wild();
    const auto copy = std::bit_cast<TmaTransfer>(words);
    out_.clear();
    ASSERT_TRUE(add_shared_side(copy, wild(), out_) || out_.empty()) << round;
    ASSERT_LE(std::exchange(out_, {}).size(), 2048U) << round;
    ASSERT_TRUE(add_global_side(copy, out_) || out_.empty()) << round;
    ASSERT_LE(out_.size(), 1U << 19) << round;
  }
}

struct Matrix {
  uint32_t start = 0, leading = 0, stride = 0, base_offset = 0;
  uint32_t swizzle_bits = 0;
  bool transposed = false;
  bool wide_atoms = false;  ///< Blackwell's 128-byte swizzle of 32-byte pieces.

  uint32_t low() const { return start / 16 | leading / 16 << 16; }
  uint32_t high(bool blackwell) const {
    const uint32_t swizzle = wide_atoms ? 1 : (4 - swizzle_bits) % 4 * 2;
    return stride / 16 | (blackwell ? 1 << 14 : 0) | base_offset << 17 | swizzle << 29;
  }

  /// The PTX manual's canonical layouts, for elements of `bits`.
  uint32_t address(uint32_t mn, uint32_t k, uint32_t bits) const {
    const uint32_t span = 16U << swizzle_bits, per_row = 8 * span / bits;
    const uint32_t rows = wide_atoms ? 4 : 8;
    uint32_t at = start;
    if (!transposed) {
      at += mn % 8 * span + mn / 8 * stride + k % per_row * bits / 8 + k / per_row * leading;
    } else if (swizzle_bits == 0) {
      at += mn % per_row * bits / 8 + mn / per_row * stride + k % 8 * 16 + k / 8 * leading;
    } else {
      at += mn % per_row * bits / 8 + mn / per_row * leading + k % rows * span + k / rows * stride;
    }
    return wide_atoms ? at ^ (((at >> 7) - base_offset) & 3) << 5
                      : swizzled(at, swizzle_bits, base_offset);
  }

  void place(uint32_t first, uint32_t count, uint32_t depth, uint32_t bits, Lines& lines) const {
    for (uint32_t mn = first; mn < first + count; ++mn) {
      for (uint32_t k = 0; k < depth; k += (bits + 7) / bits)
        mark(lines, address(mn, k, bits), (bits + 7) / 8);
    }
  }
};

class Operands : public Footprints {
 protected:
  /// A K-major matrix may start anywhere in its atom that leaves room for `depth_bytes`.
  Matrix random_matrix(bool may_transpose, uint32_t depth_bytes) {
    Matrix matrix{128 * below(200),    128 * below(16), 128 * below(16),
                  below(2) * below(8), below(4),        may_transpose && below(2) == 0};
    if (matrix.transposed || matrix.swizzle_bits == 0) return matrix;
    if (16U << matrix.swizzle_bits < depth_bytes) matrix.swizzle_bits = 2;
    matrix.start += depth_bytes * below((16U << matrix.swizzle_bits) / depth_bytes);
    return matrix;
  }

  static MmaExecution decode(const std::string& sass, const Matrix& a, const Matrix& b,
                             uint32_t descriptor = 0) {
    const MmaInstruction mma = MmaInstruction::parse(sass).value();
    const bool blackwell = mma.is_blackwell();
    constexpr std::array<uint8_t, 6> kNumbers{4, 5, 6, 7, 8, 11};
    const std::array values{a.low(), a.high(blackwell), b.low(), b.high(blackwell), 0U, descriptor};
    return mma.decode({kNumbers, values.data()});
  }
};

TEST_F(Operands, HopperMatchesItsElements) {
  struct Kind {
    const char *opcode, *types;
    uint32_t bits;
  };
  constexpr Kind kKinds[] = {{"HGMMA", "F32", 16},      {"HGMMA", "F32.BF16", 16},
                             {"HGMMA", "F32.TF32", 32}, {"QGMMA", "F32.E4M3.E5M2", 8},
                             {"IGMMA", "S8.U8", 8},     {"BGMMA", "AND.POPC", 1}};
  for (int round = 0; round < 400; ++round) {
    const Kind& kind = kKinds[below(std::size(kKinds))];
    const bool sparse = kind.bits > 1 && below(3) == 0, in_registers = below(4) == 0;
    const uint32_t n = 8 * (1 + below(32)), dense_k = 256 / kind.bits, k = dense_k << sparse,
                   warp = below(4);
    const Matrix a = random_matrix(kind.bits == 16 && !in_registers, 32),
                 b = random_matrix(kind.bits == 16, 32U << sparse);
    const std::string sass =
        fmt::format("{}{}.64x{}x{}.{} R24, {}gdesc[UR4]{}{}, R24, gsb0 ;", kind.opcode,
                    sparse ? ".SP" : "", n, k, kind.types, in_registers ? "R8, " : "",
                    a.transposed ? ".tnspA" : "", b.transposed ? ".tnspB" : "");
    Lines expected;
    if (!in_registers) a.place(16 * warp, 16, dense_k, kind.bits, expected);
    b.place(0, n, k, kind.bits, expected);
    ASSERT_TRUE(add_operands(decode(sass, a, b), warp, out_)) << sass;
    ASSERT_TRUE(lines_of(std::exchange(out_, {})) == expected) << round << " " << sass;
  }
}

TEST_F(Operands, BlackwellMatchesItsElements) {
  struct Kind {
    char family;
    uint32_t format, bits;
  };
  constexpr Kind kKinds[] = {{'H', 0, 16}, {'H', 2, 32}, {'I', 1, 8},
                             {'Q', 0, 8},  {'Q', 5, 8},  {'O', 1, 4}};
  for (int round = 0; round < 300; ++round) {
    const Kind& kind = kKinds[below(std::size(kKinds))];
    const uint32_t sparse = below(2), ctas = 1 + below(2), m = 64 * (1 + below(2)),
                   n = 16 * (1 + below(8));
    const bool in_tensor_memory = below(4) == 0;
    Matrix a = random_matrix(kind.bits >= 8, 32), b = random_matrix(kind.bits >= 8, 32U << sparse);
    for (Matrix* matrix : {&a, &b})
      matrix->wide_atoms = matrix->transposed && matrix->swizzle_bits == 3 && kind.bits == 32;
    const uint32_t descriptor = sparse << 2 | kind.format << 7 | kind.format << 10 |
                                uint32_t{a.transposed} << 15 | uint32_t{b.transposed} << 16 |
                                n * ctas / 8 << 17 | m * ctas / 16 << 24;
    const std::string sass =
        fmt::format("UTC{}MMA{} {}[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11], UP0 ;",
                    kind.family, ctas == 2 ? ".2CTA" : "", in_tensor_memory ? "tmem" : "gdesc");
    Lines expected;
    if (!in_tensor_memory) a.place(0, m, 256 / kind.bits, kind.bits, expected);
    b.place(0, n, 256 / kind.bits << sparse, kind.bits, expected);
    ASSERT_TRUE(add_operands(decode(sass, a, b, descriptor), below(4), out_))
        << round << " " << sass;
    ASSERT_TRUE(lines_of(std::exchange(out_, {})) == expected) << round << " " << sass;
  }
}

TEST_F(Operands, FourStepsAlongKReadASwizzledTileOnce) {
  Lines all;
  for (uint32_t step = 0; step < 4; ++step) {
    const Matrix b{.start = 2048 + 32 * step, .stride = 1024, .swizzle_bits = 3};
    out_.clear();
    ASSERT_TRUE(
        add_operands(decode("HGMMA.64x64x16.F32 R24, R8, gdesc[UR4], R24 ;", {}, b), 0, out_));
    for (const LineBytes& line : out_) {
      EXPECT_TRUE((all[line.line] & line.bytes) == 0);
      all[line.line] |= line.bytes;
    }
  }
  EXPECT_TRUE(all == range(2048, 8192));
}

TEST_F(Operands, ImpossibleFormsLeaveTheFootprintAlone) {
  const auto known = [&](const char* shape, const Matrix& b, uint32_t warp = 0) {
    const std::string sass = fmt::format("HGMMA.{}.F32 R24, gdesc[UR4], R24 ;", shape);
    return add_operands(decode(sass, {}, b), warp, out_);
  };
  EXPECT_FALSE(known("64x4000000000x16", {}));
  EXPECT_FALSE(known("64x8x4000000000", {}));
  EXPECT_FALSE(known("64x12x16", {}));
  EXPECT_FALSE(known("64x8x16", {}, 4));
  EXPECT_FALSE(known("64x256x16", {.stride = 1 << 17}));
  EXPECT_FALSE(known("64x8x16", {.start = 112, .swizzle_bits = 3}));
  EXPECT_FALSE(add_operands(
      MmaInstruction::parse("HGMMA.64x8x16.F32 R24, gdesc[UR4], R24 ;")->decode({}), 0, out_));
  EXPECT_TRUE(out_.empty());
  EXPECT_TRUE(known("64x8x16", {}));
}

}  // namespace
}  // namespace warplens::analysis::race
