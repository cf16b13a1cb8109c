// Raw bytes, and unaligned little-endian values inside them.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "support/result.h"

namespace warplens {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::vector<uint8_t>;
using ByteView = std::span<const uint8_t>;

inline ByteView bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view text_of(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Whether `size` bytes at `offset` lie inside `bytes`. Safe against overflow.
inline bool contains(ByteView bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() && size <= bytes.size() - offset;
}

template <typename T>
T load(ByteView bytes, size_t offset) {
  static_assert(std::is_trivially_copyable_v<T>);
  ensure(contains(bytes, offset, sizeof(T)), "load past the end");
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <typename T>
void store(std::span<uint8_t> bytes, size_t offset, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  ensure(contains(bytes, offset, sizeof(T)), "store past the end");
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

template <typename T>
void append(Bytes& bytes, const T& value) {
  bytes.resize(bytes.size() + sizeof value);
  store(bytes, bytes.size() - sizeof value, value);
}

constexpr uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

}  // namespace warplens
