#include "trace/scratch.h"

#include <gtest/gtest.h>
#include <zstd.h>

#include <random>

namespace warplens::trace {
namespace {

/// Five bits of each byte are random, so there is much to code and little to match.
std::string small_numbers() {
  std::mt19937 random(1);
  std::string bytes(1 << 16, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() % 32);
  return bytes;
}

std::string compressed(Scratch& scratch, std::string_view content, int level) {
  Buffer out;
  scratch.compress(content, level, Scratch::Checksum::kNone, out);
  return std::string(out.text());
}

TEST(Scratch, TheQuickLevelStillCodesBytesThatDoNotRepeat) {
  Scratch scratch;
  const std::string content = small_numbers();
  const std::string frame = compressed(scratch, content, Scratch::kQuickLevel);
  EXPECT_LT(frame.size(), content.size() * 2 / 3);
  std::string restored(content.size(), '\0');
  ZSTD_decompress(restored.data(), restored.size(), frame.data(), frame.size());
  EXPECT_TRUE(restored == content);
}

TEST(Scratch, TheQuickLevelLeavesNoSettingBehind) {
  Scratch used;
  Scratch fresh;
  const std::string content = small_numbers() + small_numbers();
  compressed(used, content, Scratch::kQuickLevel);
  EXPECT_TRUE(compressed(used, content, 9) == compressed(fresh, content, 9));
}

}  // namespace
}  // namespace warplens::trace
