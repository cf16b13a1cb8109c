#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <string_view>

#include "support/bytes.h"

namespace warplens::trace {

/// Bytes that an encoder writes through a bare pointer: ask for room(), fill it, commit() the end.
/// Unlike a vector, it does not zero what it hands out.
class Buffer {
 public:
  char* room(size_t bytes) {
    if (capacity_ - size_ < bytes) grow(size_ + bytes);
    return data_.get() + size_;
  }
  void commit(const char* end) { size_ = static_cast<size_t>(end - data_.get()); }

  void append(std::string_view text) { commit(std::ranges::copy(text, room(text.size())).out); }
  void clear() { size_ = 0; }

  char* data() { return data_.get(); }
  size_t size() const { return size_; }
  std::string_view text() const { return {data_.get(), size_}; }

 private:
  void grow(size_t needed) {
    const size_t capacity = std::max(needed, 2 * capacity_);
    auto larger = std::make_unique_for_overwrite<char[]>(capacity);
    std::copy_n(data_.get(), size_, larger.get());
    data_ = std::move(larger);
    capacity_ = capacity;
  }

  std::unique_ptr<char[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace warplens::trace
