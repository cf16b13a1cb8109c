#pragma once

#include <bit>
#include <cstdint>
#include <map>

#include "support/result.h"

namespace warplens::analysis {

/// A set of warp or CTA numbers. They come in long runs, so it keeps a bit for each.
class IdSet {
 public:
  Status insert(uint64_t id) {
    words_[id / kWordBits] |= bit(id);
    if (words_.size() <= kMaxWords) return {};
    return Error{
        "the trace has more warps or CTAs than the limit of 32 million, or too scattered ones"};
  }

  void erase(uint64_t id) {
    if (const auto word = words_.find(id / kWordBits); word != words_.end())
      word->second &= ~bit(id);
  }

  bool contains(uint64_t id) const {
    const auto word = words_.find(id / kWordBits);
    return word != words_.end() && (word->second & bit(id)) != 0;
  }

  uint64_t size() const {
    uint64_t size = 0;
    for (const auto& [index, bits] : words_) size += static_cast<uint64_t>(std::popcount(bits));
    return size;
  }

  /// In ascending order.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [index, bits] : words_) {
      for (uint64_t rest = bits; rest != 0; rest &= rest - 1) {
        visit(index * kWordBits + static_cast<uint64_t>(std::countr_zero(rest)));
      }
    }
  }

 private:
  static constexpr uint64_t kWordBits = 64;
  static constexpr size_t kMaxWords = size_t{1} << 19;

  static uint64_t bit(uint64_t id) { return uint64_t{1} << id % kWordBits; }

  std::map<uint64_t, uint64_t> words_;
};

}  // namespace warplens::analysis
