#pragma once

#include <sys/uio.h>

#include <filesystem>
#include <span>
#include <string_view>

#include "support/bytes.h"
#include "support/result.h"

namespace warplens {

/// Reads a whole file, refusing at once one that is larger than `max_bytes`.
Result<Bytes> read_file(const std::filesystem::path& path, uint64_t max_bytes);

/// Writes through a temporary neighbour, so that nobody ever sees half a file.
Status write_file_atomically(const std::filesystem::path& path, ByteView content);

/// The same, for a file that is rewritten often. It avoids the disk write that ext4 starts when one
/// file is renamed over another, so a power cut may leave the file empty.
Status replace_file_without_flush(const std::filesystem::path& path, ByteView content);

/// Makes `target` a second name of `source`, atomically, if that file holds exactly `content`.
bool link_if_equal(const std::filesystem::path& source, ByteView content,
                   const std::filesystem::path& target);

/// For a name that the user chose: atomic for an ordinary file, and written through for a link,
/// pipe or device, which a rename would replace.
Status write_output_file(const std::filesystem::path& path, ByteView content);

/// Writes all of `content`, through interruptions. False, with errno set, on failure.
bool write_all(int fd, ByteView content);
/// The same for up to 1,024 parts, which it uses up.
bool write_all(int fd, std::span<iovec> parts);

/// "cannot ACTION PATH: " and the text for the current errno.
Error file_error(std::string_view action, const std::filesystem::path& path);

}  // namespace warplens
