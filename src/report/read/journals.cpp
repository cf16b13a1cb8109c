#include "report/read/journals.h"

#include <fcntl.h>

#include <fstream>

#include "report/journal.h"
#include "report/read/fields.h"
#include "support/files.h"

namespace warplens::report {
namespace {

namespace fs = std::filesystem;

bool is_locked(const fs::path& journal) {
  const FileDescriptor file(::open(journal.c_str(), O_RDONLY | O_CLOEXEC));
  struct flock whole = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return ::fcntl(file.get(), F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

void read_line(const Fields& line, Collector& collector) {
  const auto count = line["count"].number<uint64_t>();
  if (line.has("finding")) {
    Finding finding = finding_from(line["finding"]);
    finding.count = count;
    collector.add(std::move(finding));
  } else if (line.has("checked")) {
    collector.add_checked(line["checked"].text(), count);
  } else if (line.has("skipped")) {
    collector.add(Skipped{line["skipped"].text(), count});
  } else if (!line.has("running")) {
    collector.add(Unchecked{line["kernel"].text(), line["unchecked"].text(), count});
  } else if (count > 0) {
    collector.add(Unchecked{line["running"].text(),
                            "the launch started but its end was not seen: it hung, or its process "
                            "was killed or left through _exit",
                            count});
  }
}

void read_journal(const fs::path& path, Collector& collector) {
  if (is_locked(path)) {
    collector.add(Unchecked{"", "a process that uses the GPU outlived the command"});
  }
  std::ifstream file(path);
  simdjson::dom::parser parser;
  bool whole = true;
  for (std::string text; std::getline(file, text);) {
    const Status read =
        with_fields(parser, text, [&](const Fields& line) { read_line(line, collector); });
    whole = whole && read.ok();
  }
  if (!whole || !file.eof()) collector.add(Unchecked{"", "a process's results are damaged"});
}

}  // namespace

Status prepare_journals(const fs::path& folder) {
  return replace_file_without_flush(folder / kIntactMarker, {});
}

void read_journals(const fs::path& folder, Collector& collector) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().native().starts_with(kJournalPrefix)) {
      read_journal(*entry, collector);
    }
  }
  if (error || !fs::exists(folder / kIntactMarker, error)) {
    collector.add(Unchecked{"", "results were lost in " + folder.parent_path().native() +
                                    "; set TMPDIR to a folder that has room and is left alone"});
  }
}

void note_if_idle(Collector& collector, const std::string& subject) {
  const Report so_far = collector.report();
  if (so_far.launches > 0) return;
  if (!so_far.skipped.empty()) {
    collector.add(Unchecked{"", "no launch was checked: see whether the filters match any"});
  } else if (so_far.unchecked.empty()) {
    collector.add(Unchecked{"", subject + " launched no kernel that warplens could see"});
  }
}

}  // namespace warplens::report
