#include "query/plain_line.h"

#include <array>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace warplens::query {
namespace {

using Lanes = uint8_t __attribute__((vector_size(16)));
using Mask = int8_t __attribute__((vector_size(16)));
constexpr Mask kLaneNumbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
constexpr int kLaneCount = sizeof(Lanes);

Lanes lanes_at(const char* text) {
  Lanes lanes;
  std::memcpy(&lanes, text, sizeof lanes);
  return lanes;
}

/// The first lane that is set, or kLaneCount.
int first_set(Mask mask) {
#ifdef __SSE2__
  return __builtin_ctz(static_cast<unsigned>(_mm_movemask_epi8(reinterpret_cast<__m128i>(mask))) |
                       1U << kLaneCount);
#else
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), &mask, sizeof mask);
  if (halves[0] != 0) return __builtin_ctzll(halves[0]) / 8;
  return halves[1] != 0 ? 8 + __builtin_ctzll(halves[1]) / 8 : kLaneCount;
#endif
}

Mask digits(Lanes lanes) { return lanes - '0' < 10; }

/// The first byte from `at` on that `stops` picks, or a place at or after `end`.
template <typename Stops>
const char* skip_until(const char* at, const char* end, const Stops& stops) {
  for (; at < end; at += kLaneCount) {
    if (const int lane = first_set(stops(lanes_at(at))); lane < kLaneCount) return at + lane;
  }
  return at;
}

// Each skip_ function returns the end of the value that starts at `at`, or null.

const char* skip_string(const char* at, const char* end) {
  at = skip_until(at + 1, end,
                  [](Lanes c) { return (c == '"') | (c == '\\') | (c - ' ' > '~' - ' '); });
  return at < end && *at == '"' ? at + 1 : nullptr;
}

const char* skip_number(const char* at, const char* end) {
  return *at == '0' ? at + 1 : skip_until(at, end, [](Lanes c) { return ~digits(c); });
}

/// Whether the text from the '[' at `first` to the ']' at `last` is one list of whole numbers, or
/// with `several`, such lists between commas. Three neighbours at a time decide that.
bool is_number_rows(const char* first, const char* last, bool several) {
  const Mask may_go_on = Mask{} - static_cast<int8_t>(several);
  const auto wrong_lanes = [&](const char* at) {
    const Lanes a = lanes_at(at), b = lanes_at(at + 1), c = lanes_at(at + 2);
    const Mask right = (digits(a) & (digits(b) | (b == ']') | ((b == ',') & digits(c)))) |
                       ((a == ',') & (digits(b) | (b == '['))) |
                       ((a == '[') & (digits(b) | (b == ']'))) |
                       ((a == ']') & (b == ',') & (c == '[') & may_go_on);
    return ~right | (~digits(a) & (b == '0') & digits(c));
  };
  Mask wrong{};
  for (; last - first > kLaneCount; first += kLaneCount) wrong |= wrong_lanes(first);
  wrong |= wrong_lanes(first) & (kLaneNumbers < static_cast<int8_t>(last - first));
  return first_set(wrong) == kLaneCount;
}

const char* skip_numbers(const char* at, const char* end) {
  // The list ends before the comma of the next key, or with the line.
  const auto* quote = static_cast<const char*>(std::memchr(at, '"', static_cast<size_t>(end - at)));
  const char* last = quote ? quote - 2 : end - 1;
  if (last <= at || *last != ']') return nullptr;
  const bool valid = at[1] == '[' ? last[-1] == ']' && is_number_rows(at + 1, last - 1, true)
                                  : is_number_rows(at, last, false);
  return valid ? last + 1 : nullptr;
}

const char* skip_value(const char* at, const char* end) {
  if (*at >= '0' && *at <= '9') return skip_number(at, end);
  if (*at == '"') return skip_string(at, end);
  if (*at == '[') return skip_numbers(at, end);
  for (const std::string_view word : {"true", "false"}) {
    if (std::string_view(at, end).starts_with(word)) return at + word.size();
  }
  return nullptr;
}

}  // namespace

bool split_plain_line(std::string_view line, Record& record) {
  record.clear();
  if (!line.starts_with('{') || !line.ends_with('}')) return false;
  const char* const end = &line.back();
  for (const char* at = line.data() + 1; *at == '"';) {
    const char* colon = skip_string(at, end);
    if (!colon || *colon != ':') return false;
    const char* after = skip_value(colon + 1, end);
    if (!after) return false;
    record.emplace_back() = {{at + 1, colon - 1}, {colon + 1, after}};
    if (after == end) return true;
    if (*after != ',') return false;
    at = after + 1;
  }
  return false;
}

}  // namespace warplens::query
