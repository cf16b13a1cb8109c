#include "analysis/race/shadow_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <random>
#include <span>
#include <vector>

namespace warplens::analysis::race {
namespace {

TEST(ShadowMemory, PiecesAreAlignedApartAndCounted) {
  std::mt19937 random(5);
  BlockStore store;
  std::array<ShadowMemory, 2> memories{ShadowMemory(store), ShadowMemory(store)};
  std::vector<std::span<uint8_t>> pieces;
  size_t asked = 0;
  for (size_t i = 0; i < 4000; ++i) {
    const size_t bytes = 1 + random() % (1U << random() % 17);
    const size_t alignment = 1U << random() % 5;
    void* const piece = memories[random() % 2].allocate(bytes, alignment);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(piece) % alignment, 0);
    std::ranges::fill(pieces.emplace_back(static_cast<uint8_t*>(piece), bytes), i % 251);
    asked += bytes;
  }
  for (size_t i = 0; i < pieces.size(); ++i) {
    EXPECT_EQ(std::ranges::count(pieces[i], i % 251), std::ssize(pieces[i]));
  }
  const size_t taken = memories[0].taken_bytes() + memories[1].taken_bytes();
  EXPECT_GE(taken, asked);
  EXPECT_LT(taken, asked * 3 / 2);
}

TEST(ShadowMemory, APieceThatIsUsedAgainIsAlignedAndApart) {
  struct Piece {
    std::span<uint8_t> bytes;
    size_t alignment = 0;
    uint8_t filling = 0;
  };
  std::mt19937 random(6);
  BlockStore store;
  ShadowMemory memory(store);
  std::array<Piece, 200> pieces{};
  for (size_t i = 0; i < 20'000; ++i) {
    Piece& piece = pieces[random() % pieces.size()];
    ASSERT_EQ(std::ranges::count(piece.bytes, piece.filling), std::ssize(piece.bytes));
    if (!piece.bytes.empty())
      memory.deallocate(piece.bytes.data(), piece.bytes.size(), piece.alignment);
    const size_t bytes = 1 + random() % (1U << random() % 11);
    const size_t alignment = 1U << random() % 5;
    void* const start = memory.allocate(bytes, alignment);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(start) % alignment, 0);
    piece = {{static_cast<uint8_t*>(start), bytes}, alignment, static_cast<uint8_t>(i)};
    std::ranges::fill(piece.bytes, piece.filling);
  }
}

TEST(ShadowMemory, ListsThatGrowInTurnWasteLittle) {
  constexpr size_t kLists = 500, kLength = 64;
  using Item = std::array<uint64_t, 10>;
  BlockStore store;
  ShadowMemory memory(store);
  std::vector<std::pmr::vector<Item>> lists;
  for (size_t i = 0; i < kLists; ++i)
    std::fill_n(std::back_inserter(lists.emplace_back(&memory)), kLength, Item{});
  EXPECT_LT(memory.taken_bytes(), kLists * kLength * sizeof(Item) * 5 / 4);
}

}  // namespace
}  // namespace warplens::analysis::race
