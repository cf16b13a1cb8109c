#include "runtime/output_folder.h"

#include <gmock/gmock.h>

#include "runtime/log.h"
#include "runtime/testing/output.h"
#include "support/testing.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

constexpr char kPlainName[] = "kernel_ab_iter0_k.wlt";

class OutputFolderTest : public ::testing::Test {
 protected:
  std::string first_name() const {
    return (*OutputFolder::open(folder_.path()))
        ->next_trace(0xab, "k", trace::Format::kWlt)
        .filename();
  }

  void leave_a_trace(std::chrono::hours age) const {
    const fs::path path = folder_.path() / kPlainName;
    ASSERT_TRUE(write_file_atomically(path, Bytes(1)).ok());
    fs::last_write_time(path, fs::file_time_type::clock::now() - age);
  }

  fake::Folder folder_;
  const std::string own_name_ = "kernel_ab_iter0_k_pid" + std::to_string(::getpid()) + ".wlt";
};

TEST_F(OutputFolderTest, EarlierRunsFileIsOverwritten) {
  leave_a_trace(std::chrono::hours(1));
  EXPECT_EQ(first_name(), kPlainName);
}

TEST_F(OutputFolderTest, FileOfAChildThatHasEndedIsKept) {
  leave_a_trace(std::chrono::hours(-1));
  EXPECT_EQ(first_name(), own_name_);
}

TEST_F(OutputFolderTest, FileOfAnEarlierProcessOfTheSameCommandIsKept) {
  leave_a_trace(std::chrono::hours(1));
  const std::chrono::nanoseconds start =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::hours(2);
  const ScopedVariable run(trace::kRunStartVariable, std::to_string(start.count()).c_str());
  EXPECT_EQ(first_name(), own_name_);
}

TEST_F(OutputFolderTest, LiveProcessKeepsThePlainNames) {
  auto parent = OutputFolder::open(folder_.path());
  EXPECT_EQ(first_name(), own_name_);
  parent->reset();
  EXPECT_EQ(first_name(), kPlainName);
}

TEST_F(OutputFolderTest, KernelsOfOneCubinShareItsFile) {
  const Bytes cubin(100, 1), other(100, 2);
  for (int run = 0; run < 2; ++run) {
    const auto output = must(OutputFolder::open(folder_.path()));
    const std::string first = must(output->dump_cubin(1, "first", cubin));
    EXPECT_TRUE(fs::equivalent(first, must(output->dump_cubin(2, "second", cubin))));
    EXPECT_EQ(must(read_file(must(output->dump_cubin(3, "third", other)), 100)), other);
    EXPECT_EQ(must(read_file(first, 100)), cubin);
  }
  EXPECT_THAT(folder_.files(".link"), ::testing::IsEmpty());
}

TEST_F(OutputFolderTest, ACubinThatWasDeletedIsWrittenAgain) {
  const Bytes cubin(100, 1);
  const auto output = must(OutputFolder::open(folder_.path()));
  fs::remove(must(output->dump_cubin(1, "first", cubin)));
  EXPECT_EQ(must(read_file(must(output->dump_cubin(2, "second", cubin)), 100)), cubin);
}

TEST_F(OutputFolderTest, NamesThatDifferOnlyBeyondTheCutDoNotCollide) {
  const auto output = *OutputFolder::open(folder_.path() / "made" / "on demand");
  const std::string stem(200, 'k');
  EXPECT_NE(output->next_trace(0, stem + "a", trace::Format::kWlt),
            output->next_trace(0, stem + "b", trace::Format::kWlt));
}

TEST_F(OutputFolderTest, FileInTheWayIsAnErrorWithARemedy) {
  leave_a_trace({});
  EXPECT_THAT(OutputFolder::open(folder_.path() / kPlainName / "out").error().hint,
              ::testing::HasSubstr("WARPLENS_OUTPUT_DIR"));
}

TEST_F(OutputFolderTest, MainLogsNeverClobberEachOther) {
  for (int i = 0; i < 4; ++i) (*Log::open(folder_.path(), {}))->note("hello");
  EXPECT_EQ(folder_.files("cutracer_main_", ".log").size(), 4U);
  EXPECT_EQ(folder_.lines("hello").size(), 4U);
}

}  // namespace
}  // namespace warplens::runtime
