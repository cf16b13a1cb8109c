#include "query/plain_line.h"

#include <bit>

#include "query/byte_masks.h"
#include "trace/read/line_source.h"

namespace warplens::query {
namespace {

static_assert(kMaskBytes <= trace::LineSource::kPadding);

/// Gives, one by one, the bytes that end a plain string or show that it is not plain. Taking them
/// from a mask spares each string the wait for a vector load.
template <typename Masks>
class Stops {
 public:
  Stops(const char* from, const char* end) : end_(end) { go_to(from); }

  void go_to(const char* from) {
    const Masks masks(from);
    block_ = from;
    bits_ = masks.equal('"') | masks.equal('\\') | ~masks.between(' ', '~');
  }

  /// The end of the line, or a place after it, when there are no more.
  const char* next() {
    while (bits_ == 0) {
      if (block_ + kMaskBytes >= end_) return end_;
      go_to(block_ + kMaskBytes);
    }
    const char* stop = block_ + std::countr_zero(bits_);
    bits_ &= bits_ - 1;
    return stop;
  }

  /// The place after the string that has just been opened, or null.
  const char* close_string() {
    const char* quote = next();
    return quote < end_ && *quote == '"' ? quote + 1 : nullptr;
  }

 private:
  const char* const end_;
  const char* block_ = nullptr;
  uint64_t bits_ = 0;
};

// Each skip_ function returns the end of the value that starts at `at`, or null. None can pass the
// line's closing brace.

template <typename Masks>
const char* skip_number(const char* at) {
  if (*at == '0') return at + 1;
  for (;; at += kMaskBytes) {
    if (const uint64_t others = ~Masks(at).between('0', '9')) return at + std::countr_zero(others);
  }
}

/// A list of whole numbers, or a list of such lists. Three neighbours at a time decide that.
template <typename Masks>
const char* skip_numbers(const char* at) {
  // What follows the last row, at most `]],"`, must lie in the same block as its end.
  constexpr size_t kStep = kMaskBytes - 4;
  const bool nested = at[1] == '[';
  uint64_t wrong = 0;
  for (const char* block = at + nested;; block += kStep) {
    const Masks masks(block);
    const uint64_t digit = masks.between('0', '9'), comma = masks.equal(',');
    const uint64_t open = masks.equal('['), close = masks.equal(']');
    const uint64_t before_number = digit >> 1, before_row = open >> 1;
    const uint64_t right =
        ((digit | open) & (before_number | close >> 1)) | (digit & (comma & before_number) >> 1) |
        (comma & (before_number | before_row)) | (nested ? close & (comma & before_row) >> 1 : 0);
    const uint64_t leading_zero = ~digit & (masks.equal('0') & before_number) >> 1;
    const uint64_t wrong_here = ~right | leading_zero;
    const uint64_t others = ~(digit | comma | open | close);
    if (others == 0) {
      wrong |= wrong_here << (kMaskBytes - kStep);
      continue;
    }
    // The list ends before the comma of the next key, or with the line.
    const char* other = block + std::countr_zero(others);
    const char* after = other - (*other == '"');
    const char* row_end = after - 1 - nested;
    const bool valid = wrong == 0 && block + std::countr_zero(wrong_here) == row_end &&
                       *row_end == ']' && after[-1] == ']';
    return valid ? after : nullptr;
  }
}

template <typename Masks>
const char* skip_value(const char* at, const char* end, Stops<Masks>& stops) {
  if (*at >= '0' && *at <= '9') return skip_number<Masks>(at);
  if (*at == '"') {
    stops.next();
    return stops.close_string();
  }
  if (*at == '[') {
    const char* after = skip_numbers<Masks>(at);
    if (after) stops.go_to(after);
    return after;
  }
  for (const std::string_view word : {"true", "false"}) {
    if (std::string_view(at, end).starts_with(word)) return at + word.size();
  }
  return nullptr;
}

template <typename Masks>
bool split(std::string_view line, Record& record) {
  record.clear();
  if (!line.starts_with('{') || !line.ends_with('}')) return false;
  const char* const end = &line.back();
  Stops<Masks> stops(line.data(), end);
  for (const char* at = line.data() + 1; *at == '"';) {
    const char* key = stops.next() + 1;
    const char* colon = stops.close_string();
    if (!colon || *colon != ':') return false;
    const char* after = skip_value(colon + 1, end, stops);
    if (!after) return false;
    record.emplace_back() = {{key, colon - 1}, {colon + 1, after}};
    if (after == end) return true;
    if (*after != ',') return false;
    at = after + 1;
  }
  return false;
}

[[gnu::flatten]] bool split_128(std::string_view line, Record& record) {
  return split<Masks128>(line, record);
}

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,bmi")]] bool split_256(std::string_view line, Record& record) {
  return split<Masks256>(line, record);
}

[[gnu::flatten, gnu::target("avx512bw,bmi")]] bool split_512(std::string_view line,
                                                             Record& record) {
  return split<Masks512>(line, record);
}
#endif

}  // namespace

std::vector<LineSplitter> usable_splitters() {
  std::vector<LineSplitter> splitters{split_128};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("bmi")) return splitters;
  if (__builtin_cpu_supports("avx2")) splitters.push_back(split_256);
  if (__builtin_cpu_supports("avx512bw")) splitters.push_back(split_512);
#endif
  return splitters;
}

bool split_plain_line(std::string_view line, Record& record) {
  static const LineSplitter fastest = usable_splitters().back();
  return fastest(line, record);
}

}  // namespace warplens::query
