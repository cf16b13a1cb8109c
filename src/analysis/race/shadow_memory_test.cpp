#include "analysis/race/shadow_memory.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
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

}  // namespace
}  // namespace warplens::analysis::race
