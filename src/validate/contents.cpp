#include "validate/contents.h"

#include <fmt/format.h>

#include "trace/read/limits.h"

namespace warplens::validate {
namespace {

constexpr size_t kSetNodeBytes = 80;
constexpr size_t kMaxListed = 32;

/// The limits of a CUDA grid.
constexpr unsigned kYShift = 32;
constexpr unsigned kZShift = 48;

/// The items on one side only, in CUTracer's notation.
class OneSided {
 public:
  void add(std::string item) {
    if (count_++ < kMaxListed) items_.push_back(std::move(item));
  }
  bool empty() const { return count_ == 0; }

  std::string text() const {
    if (empty()) return "set()";
    const std::string rest =
        count_ > kMaxListed ? fmt::format(", and {} more", count_ - kMaxListed) : "";
    return fmt::format("{{{}{}}}", fmt::join(items_, ", "), rest);
  }

 private:
  std::vector<std::string> items_;
  uint64_t count_ = 0;
};

OneSided ctas_only_in(const Contents& one, const Contents& other) {
  OneSided only;
  one.ctas.for_each([&](uint64_t id) {
    if (other.ctas.contains(id)) return;
    only.add(
        fmt::format("({}, {}, {})", id & UINT32_MAX, id >> kYShift & UINT16_MAX, id >> kZShift));
  });
  return only;
}

OneSided warps_only_in(const Contents& one, const Contents& other) {
  OneSided only;
  one.warps.for_each([&](uint64_t id) {
    if (!other.warps.contains(id)) only.add(std::to_string(id));
  });
  return only;
}

OneSided sass_only_in(const Contents& one, const Contents& other) {
  OneSided only;
  for (const std::string& text : one.sass) {
    if (!other.sass.contains(text)) only.add(fmt::format("'{}'", text));
  }
  return only;
}

std::string type_counts(const Contents& contents) {
  std::vector<std::string> items;
  items.reserve(contents.records_by_type.size());
  for (const auto& [type, count] : contents.records_by_type)
    items.push_back(fmt::format("'{}': {}", type, count));
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

}  // namespace

Status Contents::add(std::array<uint64_t, 3> cta, uint64_t warp, std::string_view text) {
  if (cta[0] > UINT32_MAX || cta[1] > UINT16_MAX || cta[2] > UINT16_MAX) {
    return Error{fmt::format("no grid has a CTA {}", fmt::join(cta, ","))};
  }
  WL_TRY(ctas.insert(cta[0] | cta[1] << kYShift | cta[2] << kZShift));
  WL_TRY(warps.insert(warp));
  if (text.empty() || sass.contains(text)) return {};
  sass.emplace(text);
  sass_bytes += kSetNodeBytes + text.size();
  if (sass_bytes <= trace::kMaxMetadataBytes) return {};
  return Error{fmt::format("the distinct instructions need more than the limit of {} MiB",
                           trace::kMaxMetadataBytes >> 20)};
}

std::vector<std::string> differences(const Contents& text, const Contents& json) {
  std::vector<std::string> found;
  if (text.records_by_type != json.records_by_type) {
    found.push_back(fmt::format("Type counts mismatch: text={}, json={}", type_counts(text),
                                type_counts(json)));
  }
  for (const auto& [name, only_in] :
       {std::pair("CTA", &ctas_only_in), std::pair("Warp", &warps_only_in),
        std::pair("SASS", &sass_only_in)}) {
    const OneSided text_only = only_in(text, json), json_only = only_in(json, text);
    if (text_only.empty() && json_only.empty()) continue;
    found.push_back(fmt::format("{} set mismatch: text_only={}, json_only={}", name,
                                text_only.text(), json_only.text()));
  }
  return found;
}

}  // namespace warplens::validate
