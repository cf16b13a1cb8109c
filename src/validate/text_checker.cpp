#include "validate/checker.h"

#include <fmt/format.h>

#include <charconv>

#include "support/json_text.h"
#include "support/text.h"

namespace warplens::validate {
namespace {

constexpr size_t kMaxQuotedBytes = 60;

/// Takes pieces off the front of a line.
struct Cursor {
  bool word(std::string_view expected) {
    if (!rest.starts_with(expected)) return false;
    rest.remove_prefix(expected.size());
    return true;
  }

  bool number(uint64_t& value, int base = 10) {
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value, base);
    rest.remove_prefix(static_cast<size_t>(end - rest.data()));
    return error == std::errc();
  }

  bool number() {
    uint64_t ignored = 0;
    return number(ignored);
  }

  bool hex(size_t digits) {
    const size_t before = rest.size();
    uint64_t ignored = 0;
    return number(ignored, 16) && before - rest.size() == digits;
  }

  std::string_view rest;
};

struct Heading {
  std::array<uint64_t, 3> cta{};
  uint64_t warp = 0;
  std::string_view sass;
  std::string_view type;  ///< Lines below the heading may refine it.
};

std::optional<Heading> parse_heading(std::string_view text) {
  Cursor line{text};
  Heading heading;
  uint64_t context = 0;
  if (!line.word("CTX 0x") || !line.number(context, 16) || !line.word(" - ")) return std::nullopt;
  const bool has_pc = line.word("kernel_launch_id ");
  const bool whole = (!has_pc || (line.number() && line.word(" - "))) && line.word("CTA ") &&
                     line.number(heading.cta[0]) && line.word(",") && line.number(heading.cta[1]) &&
                     line.word(",") && line.number(heading.cta[2]) && line.word(" - warp ") &&
                     line.number(heading.warp) && line.word(" - ") &&
                     (!has_pc || (line.word("PC ") && line.number() && line.word(" - ")));
  const bool has_body = line.rest.ends_with(':');
  if (!whole || (!has_pc && !has_body)) return std::nullopt;
  heading.sass = trim_spaces(line.rest.substr(0, line.rest.size() - has_body));
  heading.type = !has_pc ? "reg_trace" : has_body ? "mem_addr_trace" : "opcode_only";
  return heading;
}

/// Registers, addresses or values, as in "* Reg0_T00: 0x00000000 Reg0_T01: ...".
bool is_item_line(std::string_view text) {
  Cursor line{text};
  if (line.word("*")) line.word(" ");
  line.word("UR: ");
  while (!line.rest.empty()) {
    const bool is_address = line.word("T");
    const bool named = is_address || line.word("UR") ||
                       ((line.word("Reg") || line.word("Val")) && line.number() && line.word("_T"));
    if (!named || !line.number() || !line.word(": 0x") || !line.hex(is_address ? 16 : 8))
      return false;
    if (!line.rest.empty() && !line.word(" ")) return false;
  }
  return true;
}

class TextChecker final : public Checker {
 public:
  TextChecker(Verdict& verdict, Contents* contents) : verdict_(verdict), contents_(contents) {}

  Status check(const trace::TraceLines::Line& line, std::vector<std::string>& problems) override {
    if (const auto heading = parse_heading(line.text)) {
      finish();
      type_ = heading->type;
      ++verdict_.records;
      return contents_ ? contents_->add(heading->cta, heading->warp, heading->sass) : Status();
    }
    if (type_.empty() || !read_body(line.text)) {
      problems.push_back(line.terminated
                             ? fmt::format("Unrecognized format: {}",
                                           json_string(line.text.substr(0, kMaxQuotedBytes)))
                             : std::string(kCutLine));
    }
    return {};
  }

  void finish() override {
    if (contents_ && !type_.empty()) ++contents_->records_by_type[std::string(type_)];
  }

 private:
  bool read_body(std::string_view text) {
    if (text.starts_with("Values (") && text.ends_with("):")) {
      type_ = "mem_value_trace";
    } else if (text.starts_with("TMA Transfer: {") && text.ends_with('}')) {
      type_ = "tma_trace";
    } else {
      return text == "Memory Addresses:" || is_item_line(text);
    }
    return true;
  }

  Verdict& verdict_;
  Contents* contents_;
  std::string_view type_;  ///< Of the record being read.
};

}  // namespace

std::unique_ptr<Checker> make_text_checker(Verdict& verdict, Contents* contents) {
  return std::make_unique<TextChecker>(verdict, contents);
}

}  // namespace warplens::validate
