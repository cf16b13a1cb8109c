#include "runtime/launch_queue.h"

#include <gtest/gtest.h>

#include <memory>
#include <thread>

namespace warplens::runtime {
namespace {

class Queue : public ::testing::Test {
 protected:
  const std::unique_ptr<LaunchQueue> queue_ = std::make_unique<LaunchQueue>();
  std::vector<LaunchLine> lines_;
};

TEST_F(Queue, RefusedLaunchUsesNoId) {
  for (uint64_t id = 0; id < LaunchQueue::kCapacity; ++id) ASSERT_EQ(queue_->try_push({}), id);
  EXPECT_EQ(queue_->try_push({}), std::nullopt);
  EXPECT_EQ(queue_->try_push_even_if_closed({}), std::nullopt);
  queue_->take(lines_);
  EXPECT_EQ(lines_.size(), LaunchQueue::kCapacity);
  EXPECT_EQ(queue_->try_push({}), LaunchQueue::kCapacity);
}

TEST_F(Queue, ClosesOnlyWhenEmptyAndKeepsCounting) {
  queue_->try_push({});
  EXPECT_FALSE(queue_->close_if_empty());
  queue_->take(lines_);
  EXPECT_TRUE(queue_->close_if_empty());
  EXPECT_EQ(queue_->try_push({}), std::nullopt);
  EXPECT_EQ(queue_->try_push_even_if_closed({}), 1U);
  EXPECT_EQ(queue_->try_push({}), std::nullopt);
  queue_->open();
  EXPECT_EQ(queue_->try_push({}), 2U);
}

TEST_F(Queue, KeepsEachThreadsLaunchesWholeAndInOrder) {
  constexpr uint32_t kThreads = 3;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([this, thread] {
      for (uint32_t i = 0; i < LaunchQueue::kCapacity; ++i) {
        const LaunchLine line{.config = {.grid = {thread, i, 0}, .block = {thread, i, 0}}};
        while (!queue_->try_push(line)) std::this_thread::yield();
      }
    });
  }
  while (lines_.size() < kThreads * LaunchQueue::kCapacity) queue_->take(lines_);
  std::array<uint32_t, kThreads> counts{};
  for (uint64_t id = 0; id < lines_.size(); ++id) {
    const LaunchConfig& config = lines_[id].config;
    ASSERT_EQ(lines_[id].id, id);
    ASSERT_EQ(config.grid, config.block);
    ASSERT_EQ(config.grid[1], counts.at(config.grid[0])++);
  }
}

}  // namespace
}  // namespace warplens::runtime
