#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/testing/runtime_fixture.h"
#include "support/files.h"

namespace warplens::runtime::fake {
namespace {

using ChannelTest = RuntimeTest;

TEST_F(ChannelTest, RingsWrapManyTimes) {
  settings_.writer.format = trace::Format::kZstd;
  launch({kernel("k"), &out_, 1000, {.grid = {5, 2, 1}, .block = {64, 1, 1}}});
  synchronize();
  EXPECT_EQ(folder_.traces(".zst").at(0).summary(), "complete: 20 warps x 1000");
}

TEST_F(ChannelTest, OneThreadAndOneRingAreEnough) {
  settings_.threads = 1;
  settings_.channel_bytes = 1;
  launch({kernel("k"), &out_, 1000});
  synchronize();
  EXPECT_THAT(folder_.summaries(), ElementsAre("complete: 4 warps x 1000"));
}

TEST_F(ChannelTest, SlowReaderOfAFifoHoldsTheKernelBackAndLosesNothing) {
  settings_.writer.format = trace::Format::kNdjson;
  const std::filesystem::path path = folder_.path() / "kernel_7_iter0_k.ndjson";
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  launch({kernel("k"), &out_, 20'000});

  Bytes content;
  const FileDescriptor reader(::open(path.c_str(), O_RDONLY));
  for (std::array<uint8_t, 4096> piece{};;) {
    const ssize_t got = ::read(reader.get(), piece.data(), piece.size());
    if (got <= 0) break;
    content.insert(content.end(), piece.begin(), piece.begin() + got);
    // Far more is still to come than rings, batches and the pipe can hold.
    if (content.size() < 4 << 20) {
      EXPECT_EQ(std::atomic_ref(out_).load(), 0U);
    }
  }
  synchronize();
  ASSERT_TRUE(write_file_atomically(path, content).ok());
  EXPECT_EQ(read_trace(path).summary(), "complete: 4 warps x 20000");
}

TEST_F(ChannelTest, FullDiskCutsTheTraceButNotTheKernel) {
  const CUfunction k = kernel("k");
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit lowered{8 << 10, limit.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_FSIZE, &lowered), 0);
  ::testing::internal::CaptureStderr();  // It may be a file that is already past the limit.
  launch({k, &out_, 20'000});
  synchronize();
  ::setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), HasSubstr("File too large"));
  EXPECT_EQ(out_, 7U);
  const ReadTrace trace = folder_.traces().at(0);
  EXPECT_EQ(trace.outcome.state, trace::Outcome::State::kIncomplete);
  EXPECT_EQ(trace.wrong_records, 0U);
}

TEST_F(ChannelTest, TraceThatCannotBeCreatedDoesNotStallTheKernel) {
  std::filesystem::create_directory(folder_.path() / "kernel_7_iter0_k.wlt");
  launch({kernel("k"), &out_, 5000});
  synchronize();
  EXPECT_EQ(out_, 7U);
  EXPECT_THAT(log_lines("cannot write"), SizeIs(1));
}

TEST_F(ChannelTest, FaultKeepsTheRecordsBeyondAHole) {
  start();
  const CUmodule module = load_module("kernel k 16 kernel faulter 16 variant 7");
  launch({get_function(module, "k"), &out_});
  launch({get_function(module, "faulter"), &out_, 30});
  EXPECT_EQ(synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_THAT(folder_.summaries(),
              ElementsAre(kWhole,
                          "incomplete: the device faulted with CUDA_ERROR_ILLEGAL_ADDRESS"
                          " 1 warps x 1 1 warps x 30"));
}

TEST_F(ChannelTest, FaultThatTheProgramNeverSeesIsFoundAtExit) {
  launch({kernel("faulter"), &out_});
  exit_program();
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("incomplete: the device faulted")));
}

TEST_F(ChannelTest, ExitWaitsForARunningKernel) {
  launch({kernel("k"), &out_, 5000});
  exit_program();
  EXPECT_THAT(folder_.summaries(), ElementsAre("complete: 4 warps x 5000"));
}

TEST_F(ChannelTest, ExitGivesUpOnASilentKernel) {
  environment_.exit_patience = {.while_silent = {}, .in_total = std::chrono::hours(1)};
  launch({kernel("waiter"), &out_});
  spin_until([&] { return !folder_.files("kernel_").empty(); });
  exit_program();
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("incomplete: the program exited")));
}

TEST_F(ChannelTest, ExitGivesUpOnAKernelThatRecordsForEver) {
  environment_.exit_patience = {.while_silent = std::chrono::hours(1), .in_total = {}};
  launch({kernel("k"), &out_, 1U << 31, {}});
  exit_program();
  const ReadTrace trace = folder_.traces().at(0);
  EXPECT_THAT(trace.summary(), HasSubstr("incomplete: the program exited"));
  EXPECT_EQ(trace.wrong_records, 0U);
}

TEST_F(ChannelTest, DestroyedContextEndsItsTraces) {
  launch({kernel("waiter"), &out_});
  cuda_.destroy_context(Cuda::current());
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("incomplete: the context was destroyed")));
}

}  // namespace
}  // namespace warplens::runtime::fake
