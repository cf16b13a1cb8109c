#include "report/ai/opinion.h"

#include <fmt/format.h>

#include <span>

#include "report/ai/citations.h"
#include "report/ai/keys.h"
#include "report/plain_text.h"

namespace warplens::report::ai {
namespace {

constexpr size_t kMostCitationsNamed = 20;
constexpr size_t kLongestName = 200;

Status fill(Opinion& opinion, const Options& options, const Prompt& prompt, const Watch& watch) {
  WL_ASSIGN(const auto client, make_client(options));
  opinion.model = client->model();
  watch.note(fmt::format("Sending {} bytes of evidence to {}; Ctrl-C keeps the report",
                         prompt.evidence.size(), client->destination()));
  WL_ASSIGN(const Reply reply, client->ask(prompt, watch));
  if (!reply.model.empty()) opinion.model = reply.model;
  if (reply.text.find_first_not_of(" \t\r\n") == reply.text.npos) {
    return Error{"the model's reply was empty", reply.early_end};
  }
  opinion.text = without_keys(reply.text);
  if (!reply.early_end.empty()) {
    opinion.warnings.push_back("The reply is cut off: " + reply.early_end);
  }
  const std::vector<std::string> unfounded = unfounded_citations(opinion.text, prompt.evidence);
  if (unfounded.empty()) return {};
  const size_t named = std::min(unfounded.size(), kMostCitationsNamed);
  opinion.warnings.push_back(fmt::format(
      "It cites what the evidence lacks: {}{}", fmt::join(std::span(unfounded).first(named), ", "),
      named < unfounded.size() ? fmt::format(" and {} more", unfounded.size() - named) : ""));
  return {};
}

}  // namespace

Opinion ask_for_opinion(const Options& options, const Prompt& prompt, const Watch& watch) {
  const Watch discreet{watch.should_stop,
                       [&](const std::string& note) { watch.note(without_keys(note)); }};
  Opinion opinion;
  try {
    const Status filled = fill(opinion, options, prompt, discreet);
    if (!filled.ok()) opinion.failure = filled.error().message();
  } catch (const std::exception& error) {
    opinion.failure = error.what();
  }
  opinion.model = harmless(leading_lines(without_keys(opinion.model), kLongestName));
  opinion.failure = without_keys(opinion.failure);
  return opinion;
}

std::string request_text(const Options& options, const Prompt& prompt) {
  const auto client = make_client(options);
  return without_keys(client.ok() ? (*client)->request_text(prompt) : prompt.whole());
}

}  // namespace warplens::report::ai
