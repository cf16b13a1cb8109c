#include "runtime/disassembly_cache.h"

#include <gmock/gmock.h>

#include "runtime/testing/output.h"
#include "support/files.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

class DiskCache : public ::testing::Test {
 protected:
  /// Through a new cache each time, as a new process would. Returns whether the tool ran.
  bool misses(uint8_t code, uint32_t sm = 90) {
    const std::string listing = "listing of " + std::to_string(code) + " for " + std::to_string(sm);
    bool ran = false;
    const auto tool = [&](const sass::Arch&, ByteView) -> Result<std::string> {
      ran = true;
      return listing;
    };
    EXPECT_EQ(*with_disk_cache(tool, options_)(*sass::find_arch(sm), Bytes{code}), listing);
    return ran;
  }

  fake::Folder folder_;
  CacheOptions options_{folder_.path(), "tool 1"};
};

TEST_F(DiskCache, KeyCoversCodeArchitectureAndTool) {
  EXPECT_TRUE(misses(1));
  EXPECT_FALSE(misses(1));
  EXPECT_TRUE(misses(2));
  EXPECT_TRUE(misses(1, 80));
  options_.tool_identity = "tool 2";
  EXPECT_TRUE(misses(1));
}

TEST_F(DiskCache, NoDamageToAnEntryChangesTheListing) {
  misses(1);
  const fs::path entry = folder_.files("").at(0);
  const Bytes intact = *read_file(entry, 1000);
  for (size_t i = 0; i < intact.size(); ++i) {
    Bytes damaged = intact;
    damaged[i] ^= 0x41;
    ASSERT_TRUE(write_file_atomically(entry, damaged).ok());
    misses(1);
    fs::resize_file(entry, i);
    EXPECT_TRUE(misses(1));
    EXPECT_FALSE(misses(1));
  }
}

TEST_F(DiskCache, EvictsTheLeastRecentlyUsedAndNothingElse) {
  ASSERT_TRUE(write_file_atomically(folder_.path() / "notes", Bytes(1000)).ok());
  misses(1);
  misses(2);
  for (const fs::path& file : folder_.files("")) {
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(1));
  }
  misses(1);
  options_.max_bytes = 2 * fs::file_size(folder_.files("", ".zst").at(0));
  misses(3);
  EXPECT_FALSE(misses(1));
  EXPECT_FALSE(misses(3));
  EXPECT_TRUE(misses(2));
  EXPECT_TRUE(fs::exists(folder_.path() / "notes"));
}

TEST_F(DiskCache, UnusableFolderOnlyCostsTime) {
  ASSERT_TRUE(write_file_atomically(folder_.path() / "file", {}).ok());
  options_.folder = folder_.path() / "file" / "cache";
  EXPECT_TRUE(misses(1));
  EXPECT_TRUE(misses(1));
}

TEST_F(DiskCache, FailureIsPassedOnAndNotKept) {
  const auto broken = [](const sass::Arch&, ByteView) -> Result<std::string> {
    return Error{"no"};
  };
  EXPECT_EQ(with_disk_cache(broken, options_)(*sass::find_arch(90), Bytes{1}).error().what, "no");
  EXPECT_TRUE(misses(1));
}

TEST_F(DiskCache, ToolsIdentityChangesWithItsFile) {
  const fs::path tool = folder_.path() / "nvdisasm";
  ASSERT_TRUE(write_file_atomically(tool, Bytes(1)).ok());
  const std::string before = identity_of(tool);
  EXPECT_EQ(identity_of(tool), before);
  fs::resize_file(tool, 2);
  EXPECT_NE(identity_of(tool), before);
}

}  // namespace
}  // namespace warplens::runtime
