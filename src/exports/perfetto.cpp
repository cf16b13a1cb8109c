#include "exports/perfetto.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "sass/timeline.h"
#include "support/json_text.h"
#include "trace/gpu_time.h"

namespace warplens::exports {
namespace {

using analysis::Span;

/// Perfetto drops events before zero, and the first record of a file need not be the earliest.
constexpr int64_t kOriginNs = 1'000'000'000;

std::string microseconds(int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

Error no_gpu_times() {
  return {"the trace has no GPU times", "record one with `warplens trace -a timeline`"};
}

}  // namespace

class PerfettoWriter::Launch {
 public:
  Launch(PerfettoWriter& writer, const trace::TraceHeader& header)
      : writer_(writer), header_(header), code_(*header.kernel) {}

  const analysis::KernelCode& code() const { return code_; }

  void put(const Span& span) {
    const uint64_t process = process_of(span);
    const int64_t start = std::max<int64_t>(span.start_ns + kOriginNs, 0);
    const std::string shape =
        span.kind == Span::Kind::kIssue
            ? R"("ph":"i","s":"t")"
            : fmt::format(R"("ph":"X","dur":{})", microseconds(span.end_ns - span.start_ns));
    writer_.put(fmt::format(R"({{{},"ts":{},"pid":{},"tid":{},{}}})", shape, microseconds(start),
                            process, thread_of(span, process), label_of(span)));
  }

 private:
  void name(const char* what, uint64_t process, uint64_t thread, const std::string& text) {
    writer_.put(
        fmt::format(R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})", what,
                    process, thread, json_string(text)));
  }

  uint64_t process_of(const Span& span) {
    const auto [found, is_new] = processes_.try_emplace(span.cta, writer_.next_id_);
    if (!is_new) return found->second;
    writer_.next_id_ += 1 + 2 * warps_in_cta();
    name("process", found->second, found->second,
         fmt::format("launch {} CTA ({}) {:.120}", header_.launch.grid_launch_id,
                     fmt::join(span.cta, ","), header_.launch.unmangled_name));
    return found->second;
  }

  uint64_t warps_in_cta() const {
    const auto& block = header_.launch.block;
    return std::clamp<uint64_t>((uint64_t{block[0]} * block[1] * block[2] + 31) / 32, 1, 32);
  }

  uint64_t thread_of(const Span& span, uint64_t process) {
    const uint64_t warp = span.warp % warps_in_cta();
    const bool is_product = span.kind == Span::Kind::kProduct;
    const uint64_t thread = process + 1 + 2 * warp + is_product;
    if (threads_.insert(thread).second) {
      name("thread", process, thread,
           fmt::format("warp {:02}{}", warp, is_product ? " wgmma" : ""));
    }
    return thread;
  }

  const std::string& label_of(const Span& span) {
    std::string& label = labels_[{span.kind, span.opcode_id, span.is_unfinished}];
    if (!label.empty()) return label;
    const char* ending = span.is_unfinished ? ", unfinished" : "";
    if (span.kind == Span::Kind::kLife)
      return label = fmt::format(R"("cat":"warp","name":"running{}")", ending);

    const analysis::CodePlace place = analysis::place_of(*header_.kernel, span.opcode_id);
    std::vector<std::string> lines;
    lines.reserve(place.frames.size());
    for (const analysis::SourceFrame& frame : place.frames) {
      lines.push_back(
          fmt::format("{}:{}", std::filesystem::path(frame.file).filename().native(), frame.line));
    }
    const bool is_wait = span.kind == Span::Kind::kWait;
    const std::string what =
        is_wait ? fmt::format("wait for {}",
                              sass::awaited_name(code_.ordering.instructions[span.opcode_id].role))
                : code_.instructions[span.opcode_id].name;
    return label =
               fmt::format(R"("cat":"{}","name":{},"args":{{"sass":{},"pc":"{:#x}","source":{}}})",
                           is_wait                           ? "wait"
                           : span.kind == Span::Kind::kIssue ? "issue"
                                                             : "wgmma",
                           json_string(fmt::format("{} at {:#x}{}", what, place.pc, ending)),
                           json_string(place.sass), place.pc,
                           json_string(fmt::format("{}", fmt::join(lines, ", inlined at "))));
  }

  PerfettoWriter& writer_;
  const trace::TraceHeader& header_;
  const analysis::KernelCode code_;
  std::map<std::array<uint32_t, 3>, uint64_t> processes_;
  std::set<uint64_t> threads_;
  std::map<std::tuple<Span::Kind, uint32_t, bool>, std::string> labels_;
};

PerfettoWriter::PerfettoWriter(query::Output& output) : output_(output) {
  output_.text() += R"({"displayTimeUnit":"ns","traceEvents":[)";
}

void PerfettoWriter::put(const std::string& event) {
  output_.text().append(std::exchange(is_first_, false) ? "\n" : ",\n").append(event);
}

Status PerfettoWriter::add(trace::TraceReader& reader) {
  Launch launch(*this, reader.header());
  Status written;
  analysis::Timeline timeline(launch.code(), [&](const Span& span) {
    if (!written.ok()) return;
    launch.put(span);
    written = output_.drain();
  });
  trace::RecordBatch batch;
  Result<bool> more = true;
  while (written.ok() && (more = reader.next(batch)).ok() && *more) {
    for (const trace::RecordHead& head : batch.heads()) {
      if (!timeline.add(reader.sites()[head.site], head)) return no_gpu_times();
    }
  }
  timeline.finish();
  WL_TRY(more);
  return written;
}

Status PerfettoWriter::finish() {
  output_.text() += "\n]}\n";
  return output_.finish();
}

Status check_has_gpu_times(const std::filesystem::path& trace) {
  WL_ASSIGN(const auto reader, trace::TraceReader::open(trace));
  trace::RecordBatch batch;
  WL_ASSIGN(const bool has_records, reader->next(batch));
  if (!has_records || trace::gpu_time_moment(reader->sites()[batch.heads()[0].site])) return {};
  return Error{trace.native() + " has no GPU times", no_gpu_times().hint};
}

}  // namespace warplens::exports
