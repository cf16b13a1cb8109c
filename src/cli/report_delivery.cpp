#include "cli/report_delivery.h"

#include <unistd.h>

#include <filesystem>
#include <utility>

#include "cli/ai_interrupts.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "query/value_text.h"
#include "report/ai/keys.h"
#include "report/ai/opinion.h"
#include "report/ai/reasoner.h"
#include "report/markdown.h"
#include "report/text.h"
#include "support/files.h"

namespace warplens::cli {
namespace {

namespace ai = report::ai;
using report::Document;
using report::Format;

bool names_a_file(const std::string& output) { return !output.empty() && output != "-"; }

void tell(const std::string& text) { write_all(STDERR_FILENO, bytes_of(text)); }

/// Where a report goes. It may be given a first version, which the last then completes.
class Outlet {
 public:
  Outlet(const ReportOptions& options, int text_stream)
      : options_(options),
        format_(options.format.value_or(report::format_of_file(options.output))),
        stream_(format_ == Format::kText && options.output.empty() ? text_stream : STDOUT_FILENO) {}

  /// Does nothing where that could not be followed by a whole report.
  Status write_first(const Document& document) {
    std::error_code absent;
    const auto file = std::filesystem::symlink_status(options_.output, absent);
    const bool can_follow = is_file() ? !exists(file) || is_regular_file(file)
                                      : format_ == Format::kText || format_ == Format::kMarkdown;
    return can_follow ? write(document) : Status();
  }

  Status write_last(const Document& document) {
    WL_TRY(write(document));
    if (is_file()) tell("Output written to " + printable(options_.output) + '\n');
    if (is_file() || format_ != Format::kText) {
      tell(report::verdict_line(document.report, document.sought));
    }
    return {};
  }

 private:
  bool is_file() const { return names_a_file(options_.output); }

  Status write(const Document& document) {
    std::string content = report::render(document, format_, options_.verbose);
    if (format_ == Format::kJson || format_ == Format::kSarif) {
      content = query::indented(content) + '\n';
    }
    if (is_file()) {
      Status written = write_output_file(options_.output, bytes_of(content));
      // The run may have taken hours.
      if (!written.ok()) tell(report::document_text(document, options_.verbose));
      return written;
    }
    // The source files may have changed since, so the first version cannot just be skipped over.
    if (std::exchange(has_streamed_, true)) {
      content = format_ == Format::kText ? report::opinion_text(*document.opinion)
                                         : report::opinion_markdown(*document.opinion);
    }
    return write_all(stream_, bytes_of(content)) ? Status() : file_error("write", "the report");
  }

  const ReportOptions& options_;
  const Format format_;
  const int stream_;
  bool has_streamed_ = false;
};

Status deliver_with_opinion(Document& document, const ai::Options& options,
                            const ai::Prompt& prompt, Outlet& outlet) {
  document.opinion.reset();
  Interrupts interrupts;
  WL_TRY(outlet.write_first(document));
  document.opinion =
      ai::ask_for_opinion(options, prompt,
                          {[&] { return interrupts.came(); },
                           [](const std::string& note) { tell(printable(note) + '\n'); }});
  if (const std::string& failure = document.opinion->failure; !failure.empty()) {
    warn("the model gave no opinion: " + failure);
  }
  return outlet.write_last(document);
}

/// Standard output is the request's alone.
Status deliver_dry_run(const Document& document, const ReportOptions& options,
                       const std::optional<ai::Prompt>& prompt, Outlet& outlet) {
  if (names_a_file(options.output)) {
    WL_TRY(outlet.write_last(document));
  } else {
    tell(report::document_text(document, options.verbose));
  }
  if (!prompt || write_all(STDOUT_FILENO, bytes_of(ai::request_text(options.ai, *prompt)))) {
    return {};
  }
  return file_error("write", "the request");
}

}  // namespace

Status check_delivery(const ReportOptions& options, std::span<const std::string> inputs) {
  if (names_a_file(options.output)) {
    WL_TRY(check_not_an_input(options.output, inputs));
    WL_TRY(check_writable(options.output));
  }
  if (!options.ai.is_on && !options.ai.dry_run) return {};
  if (const auto client = ai::make_client(options.ai); !client.ok()) {
    warn(ai::without_keys("no model can be asked: " + client.error().message()));
  }
  return {};
}

Result<int> deliver(Document document, const ReportOptions& options, int text_stream,
                    std::string_view debugger_evidence) {
  // A command line may set a key for the program.
  document.command = ai::without_keys(document.command);
  if (auto& attempt = document.reproduction) {
    attempt->replay_command = ai::without_keys(attempt->replay_command);
  }
  std::optional<ai::Prompt> prompt;
  if (options.ai.is_on || options.ai.dry_run) {
    prompt =
        ai::reasoner_for(document).prompt(document, debugger_evidence, options.ai.budget_bytes);
    if (!prompt) tell("Nothing goes to a model, since there is no error or warning to explain\n");
  }
  Outlet outlet(options, text_stream);
  WL_TRY(options.ai.dry_run ? deliver_dry_run(document, options, prompt, outlet)
         : prompt           ? deliver_with_opinion(document, options.ai, *prompt, outlet)
                            : outlet.write_last(document));
  return static_cast<int>(document.report.exit_status());
}

}  // namespace warplens::cli
