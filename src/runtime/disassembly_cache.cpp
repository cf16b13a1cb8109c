#include "runtime/disassembly_cache.h"

#include <fmt/format.h>
#include <xxhash.h>
#include <zstd.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "support/files.h"

namespace warplens::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kEntrySuffix = ".sass.zst";
constexpr uint64_t kMaxListingBytes = uint64_t{1} << 30;

/// The folder is measured again after this fraction of its limit has been added.
constexpr uint64_t kTrimsPerLimit = 16;

std::string key_of(std::string_view tool, const sass::Arch& arch, ByteView code) {
  const XXH128_hash_t code_hash = XXH3_128bits(code.data(), code.size());
  const std::string all =
      fmt::format("{}\n{}\n{:x} {:x}", tool, arch.nvdisasm_name, code_hash.high64, code_hash.low64);
  const XXH128_hash_t hash = XXH3_128bits(all.data(), all.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> read_entry(const fs::path& path) {
  const Result<Bytes> frame = read_file(path, kMaxListingBytes);
  if (!frame.ok()) return std::nullopt;
  const uint64_t size = ZSTD_getFrameContentSize(frame->data(), frame->size());
  if (size > kMaxListingBytes) return std::nullopt;  // Also zstd's two error values.
  std::string listing(size, '\0');
  if (ZSTD_decompress(listing.data(), size, frame->data(), frame->size()) != size) {
    return std::nullopt;
  }
  return listing;
}

std::optional<Bytes> compress(std::string_view listing) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  if (!context) return std::nullopt;
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  Bytes frame(ZSTD_compressBound(listing.size()));
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), listing.data(), listing.size());
  if (ZSTD_isError(size)) return std::nullopt;
  frame.resize(size);
  return frame;
}

void trim(const fs::path& folder, uint64_t max_bytes) {
  struct Entry {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator file(folder, error); !error && file != fs::directory_iterator();
       file.increment(error)) {
    if (!file->path().native().ends_with(kEntrySuffix)) continue;
    std::error_code vanished;
    const Entry entry{file->last_write_time(vanished), file->file_size(vanished), file->path()};
    if (!vanished) entries.push_back(entry);
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uint64_t kept = 0;
  for (const Entry& entry : entries) {
    kept += entry.bytes;
    if (kept > max_bytes) fs::remove(entry.path, error);
  }
}

class Cache {
 public:
  Cache(sass::Disassembler disassembler, CacheOptions options)
      : disassembler_(std::move(disassembler)),
        options_(std::move(options)),
        added_since_trim_(options_.max_bytes) {}

  Result<std::string> listing(const sass::Arch& arch, ByteView code) {
    const fs::path path =
        options_.folder / (key_of(options_.tool_identity, arch, code) + std::string(kEntrySuffix));
    if (std::optional<std::string> cached = read_entry(path)) {
      std::error_code ignored;
      fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
      return *std::move(cached);
    }
    WL_ASSIGN(std::string fresh, disassembler_(arch, code));
    store(path, fresh);
    return fresh;
  }

 private:
  void store(const fs::path& path, std::string_view listing) {
    std::error_code ignored;
    fs::create_directories(options_.folder, ignored);
    const std::optional<Bytes> frame = compress(listing);
    if (!frame || !write_file_atomically(path, *frame).ok()) return;
    if ((added_since_trim_ += frame->size()) < options_.max_bytes / kTrimsPerLimit) return;
    added_since_trim_ = 0;
    trim(options_.folder, options_.max_bytes);
  }

  const sass::Disassembler disassembler_;
  const CacheOptions options_;
  std::atomic<uint64_t> added_since_trim_;  ///< Starts high: earlier runs may have left too much.
};

}  // namespace

std::string identity_of(const fs::path& tool) {
  std::error_code ignored;
  return fmt::format("{} {} {}", fs::canonical(tool, ignored).native(),
                     fs::file_size(tool, ignored),
                     fs::last_write_time(tool, ignored).time_since_epoch().count());
}

sass::Disassembler with_disk_cache(sass::Disassembler disassembler, CacheOptions options) {
  return [cache = std::make_shared<Cache>(std::move(disassembler), std::move(options))](
             const sass::Arch& arch, ByteView code) { return cache->listing(arch, code); };
}

}  // namespace warplens::runtime
