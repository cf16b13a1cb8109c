// The page itself is in html/. This gives it its data.
#include "report/html.h"

#include "analysis/evidence.h"
#include "report/document_json.h"
#include "report/json_parts.h"
#include "report/source_files.h"
#include "report/text.h"

namespace warplens::report {
namespace {

constexpr char kPage[] =
#include "html_page.inc"
    ;

/// Lines of source that are shown on either side of a finding's own.
constexpr uint32_t kSourceReach = 3;

/// The lines of source that the page may show.
class Quotations {
 public:
  explicit Quotations(const Document& document) {
    for (const Finding& finding : document.report.findings) add(finding);
    if (!document.reproduction) return;
    for (const analysis::CodePlace& point : document.reproduction->points) add(point);
  }

  std::string json() const {
    std::vector<std::string> files;
    for (const auto& [file, numbers] : wanted_) {
      std::vector<std::string> lines;
      for (const auto& [number, text] : read_source_lines(file, numbers))
        lines.push_back(fmt::format("[{},{}]", number, json_string(text)));
      files.push_back(fmt::format(R"({{"file":{},"lines":{}}})", json_string(file), joined(lines)));
    }
    return joined(files);
  }

 private:
  void add(const analysis::CodePlace& place, uint32_t reach = 0) {
    for (const auto& [file, line] : place.frames) {
      for (uint32_t step = 0; step <= 2 * reach; ++step) wanted_[file].insert(line - reach + step);
    }
  }

  void add(const Finding& finding) {
    for (const analysis::Side& side : finding.sides) add(side.place, kSourceReach);
    if (finding.last_ordered_by) add(*finding.last_ordered_by);
    const analysis::Evidence* evidence = finding.evidence.get();
    if (evidence == nullptr) return;
    if (evidence->timeline) {
      for (const auto& event : evidence->timeline->events) {
        if (event.place) add(*event.place);
      }
    }
    if (evidence->wait_graph) {
      for (const auto& waiters : evidence->wait_graph->waiters) add(waiters.place);
    }
    if (evidence->warp_map) {
      for (const analysis::CodePlace& place : evidence->warp_map->places) add(place);
    }
  }

  std::map<std::string, std::set<uint32_t>> wanted_;
};

/// Only a clean run that left nothing out looks clean.
std::string_view outcome_of(const Report& report) {
  if (report.count(Severity::kError) > 0) return "failed";
  const bool is_clean = report.exit_status() == ExitStatus::kClean && report.skipped.empty();
  return is_clean ? "clean" : "qualified";
}

std::string verdict_of(const Document& document) {
  constexpr std::string_view kPrefix = "warplens: ";
  std::string line = verdict_line(document.report, document.sought);
  if (line.starts_with(kPrefix)) line.erase(0, kPrefix.size());
  if (line.ends_with('\n')) line.pop_back();
  return line;
}

std::string data_json(const Document& document) {
  return fmt::format(
      R"({{"verdict":{},"outcome":"{}","report":{},"source_reach":{},"sources":{}}})",
      json_string(verdict_of(document)), outcome_of(document.report), document_json(document),
      kSourceReach, Quotations(document).json());
}

/// Inside a script element, only a `<` can start something that HTML obeys.
void append_json(std::string_view json, std::string& page) {
  for (const char c : json) c == '<' ? page += "\\u003c" : page += c;
}

void append_ascii(std::string_view text, std::string& page) {
  for (const char c : text) page += c < ' ' || c > '~' || c == '<' || c == '&' ? '?' : c;
}

}  // namespace

std::string document_html(const Document& document) {
  std::string page;
  std::string_view rest(kPage, sizeof(kPage) - 1);
  const auto copy_up_to = [&](std::string_view slot) {
    const size_t at = rest.find(slot);
    page += rest.substr(0, at);
    rest.remove_prefix(at + slot.size());
  };
  copy_up_to("{{verdict}}");
  append_ascii(verdict_of(document), page);
  copy_up_to("{{data}}");
  append_json(data_json(document), page);
  page += rest;
  return page;
}

}  // namespace warplens::report
