#include "trace/ordered_file.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <thread>

#include "trace/testing.h"

namespace warplens::trace {
namespace {

/// From empty to larger than one write, so that pieces are copied, borrowed, joined and split.
std::vector<std::string> random_pieces(uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<std::string> pieces(60);
  for (std::string& piece : pieces) {
    piece.resize(random() % 5 == 0 ? 0 : random() % (1U << (4 + random() % 19)));
    for (size_t i = 0; i < piece.size(); i += 61) piece[i] = static_cast<char>(random());
  }
  return pieces;
}

/// Each piece counts as one record.
void append_from_threads(OrderedFile& file, const std::vector<std::string>& pieces) {
  RecordCounts one;
  one[Mode::kOpcodeOnly] = 1;
  std::atomic<size_t> next = 0;
  std::array<std::jthread, 6> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = next++; i < pieces.size(); i = next++) {
        if (i % 7 == 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
        file.append(i, pieces[i], one);
      }
    });
  }
}

TEST(OrderedFile, HoldsWholePiecesInOrderUpToItsLimit) {
  const TempFolder folder;
  for (uint32_t seed = 0; seed < 12; ++seed) {
    const std::vector<std::string> pieces = random_pieces(seed);
    const uint64_t limit = seed % 2 * (seed << 18);
    std::string expected;
    size_t kept = 0;
    while (kept < pieces.size() && (limit == 0 || expected.size() < limit))
      expected += pieces[kept++];

    OrderedFile file;
    ASSERT_TRUE(file.open(folder / "file", limit).ok());
    append_from_threads(file, pieces);
    EXPECT_TRUE(file.close().ok());
    EXPECT_EQ(file.next_sequence(), pieces.size());
    EXPECT_EQ(file.counts().total(), kept);
    EXPECT_EQ(file.exceeded_size_limit(), kept < pieces.size());
    EXPECT_TRUE(file_text(folder / "file") == expected) << "seed " << seed;
  }
}

TEST(OrderedFile, ASlowPipeGetsEveryPieceInOrder) {
  const std::vector<std::string> pieces = random_pieces(1);
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const FileDescriptor reading(ends[0]);
  OrderedFile file;
  ASSERT_TRUE(file.open("/proc/self/fd/" + std::to_string(ends[1])).ok());
  ::close(ends[1]);

  std::string received;
  std::jthread reader([&] {
    std::string block(64 << 10, '\0');
    // Slow enough that the thread whose turn is next stops spinning and sleeps.
    for (ssize_t got = 0; (got = ::read(reading.get(), block.data(), block.size())) > 0;) {
      received.append(block, 0, got);
      std::this_thread::sleep_for(std::chrono::microseconds(300));
    }
  });
  append_from_threads(file, pieces);
  EXPECT_TRUE(file.close().ok());
  reader.join();
  EXPECT_TRUE(received == std::accumulate(pieces.begin(), pieces.end(), std::string()));
}

TEST(OrderedFile, AFailureFromOutsideLeavesAPrefixAndHoldsNobodyUp) {
  const TempFolder folder;
  const std::vector<std::string> pieces = random_pieces(2);
  const std::string all = std::accumulate(pieces.begin(), pieces.end(), std::string());
  for (int round = 0; round < 20; ++round) {
    OrderedFile file;
    ASSERT_TRUE(file.open(folder / "file").ok());
    std::jthread spoiler([&] {
      std::this_thread::sleep_for(std::chrono::microseconds(100 * round));
      file.fail({"no memory"});
    });
    append_from_threads(file, pieces);
    spoiler.join();
    EXPECT_EQ(file.close().error().what, "no memory");
    const std::string written = file_text(folder / "file");
    EXPECT_TRUE(all.starts_with(written));
    size_t counted_bytes = 0;
    for (size_t i = 0; i < file.counts().total(); ++i) counted_bytes += pieces[i].size();
    EXPECT_LE(counted_bytes, written.size());
  }
}

TEST(OrderedFile, AFullDiskHoldsNobodyUp) {
  OrderedFile file;
  ASSERT_TRUE(file.open("/dev/full").ok());
  append_from_threads(file, std::vector(20, std::string(300'000, 'x')));
  EXPECT_EQ(file.close().error().what, "cannot write /dev/full: No space left on device");
  EXPECT_EQ(file.counts().total(), 0);
}

TEST(OrderedFile, ReportsTheFirstFailureOfEitherKind) {
  OrderedFile by_number, by_text;
  ASSERT_TRUE(by_number.open("/dev/null").ok() && by_text.open("/dev/null").ok());
  by_number.fail(ENOMEM);
  by_number.fail(Error{"later"});
  by_text.fail(Error{"first"});
  by_text.fail(ENOMEM);
  EXPECT_EQ(by_number.close().error().what, "cannot write /dev/null: Cannot allocate memory");
  EXPECT_EQ(by_text.close().error().what, "first");
}

}  // namespace
}  // namespace warplens::trace
