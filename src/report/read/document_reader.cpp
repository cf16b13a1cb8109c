#include "report/read/document_reader.h"

#include "report/read/evidence.h"
#include "report/read/fields.h"
#include "support/byte_order_mark.h"
#include "support/files.h"

namespace warplens::report {
namespace {

std::optional<FailureRate> rate_from(const Fields& parent, std::string_view key) {
  if (!parent.has(key)) return std::nullopt;
  const Fields rate = parent[key];
  return FailureRate{rate["failures"].number<uint64_t>(), rate["trials"].number<uint64_t>()};
}

Reproduction reproduction_from(const Fields& fields) {
  Reproduction reproduction{.reproduced = fields["reproduced"].boolean(),
                            .with_delay = rate_from(fields, "with_delay"),
                            .without_delay = rate_from(fields, "without_delay")};
  fields.get("method", reproduction.method);
  fields.get("delay", reproduction.delay);
  for (const Fields& point : fields.items_of("points")) {
    reproduction.points.push_back(place_from(point));
  }
  fields.get("replay_command", reproduction.replay_command);
  fields.get("note", reproduction.note);
  return reproduction;
}

Opinion opinion_from(const Fields& fields) {
  Opinion opinion;
  fields.get("model", opinion.model);
  fields.get("text", opinion.text);
  for (const Fields& warning : fields.items_of("warnings")) {
    opinion.warnings.push_back(warning.text());
  }
  fields.get("failure", opinion.failure);
  return opinion;
}

Document document_from(const Fields& root) {
  Document document{report_from(root)};
  // Before there was a key for it, only `analyze deadlock` wrote `traces`.
  if (root.has("traces")) {
    document.sought = kHangs;
    document.traces_json = root["traces"].json();
  }
  root.get("sought", document.sought);
  // With no summary, only `unchecked` can say that something was missed.
  document.report.may_be_idle =
      root.has("may_be_idle") ? root["may_be_idle"].boolean() : !root.has("summary");
  root.get("command", document.command);
  root.get("observations", document.observations);
  if (root.has("reproduction")) document.reproduction = reproduction_from(root["reproduction"]);
  if (root.has("model_opinion")) document.opinion = opinion_from(root["model_opinion"]);
  return document;
}

}  // namespace

Result<Document> parse_document(std::string_view json) {
  simdjson::dom::parser parser;
  Document document;
  WL_TRY(with_fields(parser, json, [&](const Fields& root) { document = document_from(root); }));
  return document;
}

Result<Document> read_document(const std::filesystem::path& path) {
  constexpr uint64_t kMaxBytes = 256 << 20;
  WL_ASSIGN(const Bytes bytes, read_file(path, kMaxBytes));
  Result<Document> document = parse_document(without_byte_order_mark(text_of(bytes)));
  if (document.ok()) return document;
  return Error{path.native() + " holds no findings: " + document.error().message(),
               "write them with `warplens check --format json -o FILE`"};
}

}  // namespace warplens::report
