// Files that warplens did not just write: old, foreign, untidy and damaged ones.
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "trace/manifest.h"
#include "trace/read/summary.h"
#include "trace/read/testing.h"
#include "trace/scratch.h"
#include "trace/wlt_format.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;
using State = Outcome::State;
using testing::ElementsAre;
using testing::HasSubstr;

const fs::path kTestData = WARPLENS_SOURCE_DIR "/src/trace/testdata";
const fs::path kPeerData = WARPLENS_SOURCE_DIR "/../shared";

const std::string kRecord =
    R"({"cta":[0,0,0],"ctx":"0x1","grid_launch_id":0,"opcode_id":1,"pc":"0x10","timestamp":5,)"
    R"("trace_index":9,"type":"opcode_only","warp":2})";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

class Reader : public testing::Test {
 protected:
  Result<WholeTrace> read(std::string_view content) { return read_whole(put_file(path_, content)); }

  /// Without the path, with which every error must start.
  std::string error(std::string_view content) {
    return replaced(error_of(read(content)), path_.native(), "");
  }

  const TempFolder folder_;
  const fs::path path_ = folder_ / "trace";
};

TEST_F(Reader, ReadsVersionOneFiles) {
  KernelInfo kernel = *sample_kernel();
  kernel.sites.clear();
  for (const char* name : {"v1.wlt", "v1.ndjson"}) {
    const WholeTrace trace = must(read_whole(kTestData / name));
    EXPECT_TRUE(*trace.header.kernel == kernel) << name;
    EXPECT_TRUE(trace.header.launch == sample_launch()) << name;
    EXPECT_EQ(trace.outcome.state, State::kComplete) << name;
  }
  EXPECT_TRUE(must(read_whole(kTestData / "v1.ndjson")).records == sample_records());
  EXPECT_TRUE(must(read_whole(kTestData / "v1.wlt")).records == sample_records(4));
}

/// Rows of squares, as they are and shifted, in all lanes and in some. v3.wlt was written from it.
RecordBatch repetitive_batch() {
  RecordBatch batch;
  for (const uint32_t mask : {UINT32_MAX, 0xff00ff0U}) {
    for (const uint32_t shift : {0U, 0U, 5U, UINT32_MAX}) {
      const auto words = batch.add({.site = 2, .active_mask = mask}, size_t{2} * kLanes);
      for (uint32_t i = 0; i < words.size(); ++i)
        words[i] = (mask >> i % kLanes & 1) != 0 ? i * i + shift : 0;
    }
  }
  return batch;
}

TEST_F(Reader, ReadsVersionThreeFiles) {
  std::vector<WholeRecord> written;
  unpack(repetitive_batch(), sample_kernel()->sites, written);
  EXPECT_TRUE(must(read_whole(kTestData / "v3.wlt")).records == written);
}

TEST_F(Reader, CutracersTracesSurviveConversionByteForByte) {
  if (!fs::exists(kPeerData / "peer-traces")) GTEST_SKIP() << "CUTracer's traces are not here";
  std::vector<fs::path> traces = must(find_traces(kPeerData / "peer-traces"));
  traces.push_back(kPeerData / "peer-samples/reg_trace_sample.ndjson");
  ASSERT_GE(traces.size(), 8U);
  for (const fs::path& path : traces) {
    EXPECT_EQ(must(read_whole(path)).outcome.state, State::kUnknown) << path;
    if (path.extension() == ".zst") {
      EXPECT_EQ(std::ranges::count(after_round_trip(path), '\n'), 66) << path;
    } else {
      EXPECT_EQ(after_round_trip(path), file_text(path)) << path;
    }
  }
}

TEST_F(Reader, ForeignKeysAndNumberingSurviveConversion) {
  const std::string text =
      R"({"extra":{"a":[1.0,-2,null,"é\n"]},"mangled_name":"k","type":"kernel_metadata"})"
      "\n" +
      kRecord + "\n" + replaced(kRecord, ":9", ":3") + "\n" +
      replaced(kRecord, R"("0x1","grid_launch_id":0)", R"("0x2","grid_launch_id":7)") + "\n" +
      replaced(kRecord, R"("0x10")", R"(16,"sass":"NOP ;")") + "\n" +
      replaced(kRecord, R"("ctx":"0x1",)", "") + "\n";
  EXPECT_EQ(after_round_trip(put_file(path_, text)), text);
}

TEST_F(Reader, UntidyTextGivesTheCleanResult) {
  const std::string clean = file_text(kTestData / "v1.ndjson");
  std::string untidy = "\xef\xbb\xbf\r\n";
  for (const char c : clean) untidy += c == '\n' ? " \r\n\r\n" : std::string(1, c);
  untidy = replaced(untidy, R"(,"warp":47})", "}");
  untidy = replaced(untidy, R"({"active_mask")", R"({ "warp" : 47, "active_mask")");
  untidy =
      replaced(untidy, R"("nregs":16,"shmem_dynamic":256)", R"("shmem_dynamic":256,"nregs":16)");
  EXPECT_EQ(after_round_trip(put_file(path_, untidy)), clean);
  EXPECT_TRUE(must(read(kRecord)).warnings.empty());
}

TEST_F(Reader, ACutOffLineIsNoticedWithoutAManifest) {
  const WholeTrace trace = must(read(kRecord + "\n" + kRecord.substr(0, 40)));
  EXPECT_EQ(trace.records.size(), 1U);
  EXPECT_TRUE(trace.outcome == (Outcome{State::kIncomplete, "the file ends inside line 2"}));
}

TEST_F(Reader, DamagedTextGivesTheLineAndTheCause) {
  const auto second_line = [&](const std::string& line) { return error(kRecord + "\n" + line); };
  EXPECT_THAT(second_line("{\"cta\n" + kRecord), HasSubstr(":2: invalid JSON"));
  EXPECT_THAT(second_line(kRecord + kRecord), HasSubstr(":2: invalid JSON"));
  EXPECT_EQ(second_line("[1]"), ":2: not a JSON object");
  EXPECT_EQ(second_line(replaced(kRecord, R"(,"warp":2)", "")), R"(:2: "warp" is missing)");
  EXPECT_EQ(second_line(replaced(kRecord, "2}", "-2}")),
            R"(:2: "warp" must be an unsigned integer)");
  EXPECT_EQ(second_line(replaced(kRecord, "{", R"({"warp":1,)")), R"(:2: "warp" appears twice)");
  EXPECT_EQ(second_line(replaced(kRecord, "opcode_only", "new_trace")),
            R"(:2: records of type "new_trace" are not supported)");
  EXPECT_EQ(second_line(replaced(kRecord, R"(opcode_only")", R"(reg_trace","regs":[[1]])")),
            R"(:2: "regs" must be lists of 32 unsigned 32-bit integers)");
  EXPECT_THAT(second_line(R"({"type":"kernel_metadata"})"), HasSubstr("not the first line"));
  EXPECT_THAT(error(kRecord + "\r" + kRecord), HasSubstr(":1: lines end in a lone CR"));
  EXPECT_EQ(error(""), " is empty");
  EXPECT_EQ(error("\xff\xfe{"), ":1: the text is UTF-16; save it as UTF-8");
}

TEST_F(Reader, RefusesWhatIsBeyondItsLimits) {
  const auto nested = [](size_t arrays) {
    return replaced(kRecord, "2}",
                    "2,\"x\":" + std::string(arrays, '[') + "1" + std::string(arrays, ']') + "}");
  };
  EXPECT_EQ(error_of(read(nested(31))), "no error");
  EXPECT_EQ(error(nested(32)), ":1: JSON nested deeper than the limit of 32");
  EXPECT_THAT(error(R"({"type":"kernel_metadata","instructions":{"4000000000":{}}})"),
              HasSubstr("numbers below 1048576"));

  Buffer bomb;
  Scratch::of_this_thread().compress(kRecord + "\n" + std::string(2 << 20, 'x'), 1,
                                     Scratch::Checksum::kInFrame, bomb);
  EXPECT_EQ(error(bomb.text()), ":2: the line is longer than the limit of 1 MiB");
  const std::string_view one_gib_window("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00", 9);
  EXPECT_EQ(error(one_gib_window), ":1: a zstd frame needs a window above the limit of 128 MiB");
}

TEST_F(Reader, ADamagedOrNewerManifestIsNamed) {
  const std::string manifest = file_text(kTestData / "v1.ndjson.manifest.json");
  put_file(manifest_path(path_), replaced(manifest, "version\": 1", "version\": 3"));
  EXPECT_THAT(error(kRecord), HasSubstr(".manifest.json: it has version 3"));
  put_file(manifest_path(path_), manifest.substr(0, 50));
  EXPECT_THAT(error(kRecord), HasSubstr(".manifest.json: invalid JSON"));
}

TEST_F(Reader, AFailedConversionLeavesNoOutput) {
  put_file(path_, kRecord + "\n" + replaced(kRecord, "opcode_only", "new_trace"));
  EXPECT_THAT(error_of(convert_file(path_, folder_ / "t.ndjson")), HasSubstr("new_trace"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 1);
}

struct Chunk {
  wlt::ChunkHeader header;
  std::string stored;
};

constexpr size_t kPreambleBytes = 12;

/// launch, kernel, sites, records, records, end.
std::vector<Chunk> sample_chunks(const fs::path& path = kTestData / "v1.wlt") {
  const std::string file = file_text(path);
  std::vector<Chunk> chunks;
  for (size_t at = kPreambleBytes; at < file.size();) {
    const auto header = load<wlt::ChunkHeader>(bytes_of(file), at);
    chunks.push_back({header, file.substr(at + sizeof header, header.stored_bytes)});
    at += sizeof header + header.stored_bytes;
  }
  return chunks;
}

/// A file of these chunks, with checksums that match whatever they hold.
std::string sealed(const std::vector<Chunk>& chunks) {
  std::string file = file_text(kTestData / "v1.wlt").substr(0, kPreambleBytes);
  for (auto [header, stored] : chunks) {  // NOLINT(performance-for-range-copy)
    header.content_checksum = wlt::content_checksum(stored);
    header.header_checksum = wlt::header_checksum(header);
    file.append(reinterpret_cast<const char*>(&header), sizeof header).append(stored);
  }
  return file;
}

TEST_F(Reader, DamagedWltGivesTheOffsetAndTheCause) {
  const std::string file = file_text(kTestData / "v1.wlt");
  const auto flipped = [&](size_t at) {
    return error(std::string(file).replace(at, 1, 1, file[at] ^ 2));
  };
  EXPECT_THAT(flipped(5), HasSubstr("at byte 0: the magic number is damaged"));
  EXPECT_EQ(flipped(9), ": at byte 0: the file has version 513, and this warplens reads 1 to 3");
  EXPECT_EQ(flipped(18),
            ": at byte 12: the chunk's header is damaged: its checksum does not match");
  EXPECT_EQ(flipped(40), ": at byte 12: the chunk is damaged: its checksum does not match");
  EXPECT_THAT(error(file + file), HasSubstr("data follows the end chunk"));

  auto chunks = sample_chunks();
  chunks.erase(chunks.begin() + 3);
  EXPECT_THAT(error(sealed(chunks)), HasSubstr("counts 20 records, but the file has 15"));
  chunks[3].header.decoded_bytes = UINT32_MAX;
  EXPECT_THAT(error(sealed(chunks)), HasSubstr("larger than the limit of 64 MiB"));
}

TEST_F(Reader, ARowIsStoredOnceInAChunk) {
  const auto writer = sample_writer(path_, Format::kWlt);
  write_batch(*writer, repetitive_batch());
  must(writer->finish({}));
  // Of sixteen rows, two for each mask are new.
  EXPECT_LT(sample_chunks(path_)[3].header.decoded_bytes, 5 * sizeof(uint32_t[kLanes]));
}

TEST_F(Reader, ARowCannotRepeatOneOfAnotherChunk) {
  auto chunks = sample_chunks(kTestData / "v3.wlt");
  const std::string record{0, 2, static_cast<char>(wlt::RowKind::kRepeated), 0, 0};
  const auto size = static_cast<uint32_t>(record.size());
  chunks.insert(chunks.begin() + 4, {{wlt::ChunkKind::kRecords, 0, size, size}, record});
  EXPECT_THAT(error(sealed(chunks)), HasSubstr("a row repeats one that is not there"));
}

TEST_F(Reader, NewChunkKindsAreSkippedOnlyIfTheySaySo) {
  auto chunks = sample_chunks();
  chunks.insert(chunks.begin() + 3, Chunk{{.kind = wlt::ChunkKind{99}}});
  EXPECT_THAT(error(sealed(chunks)), HasSubstr("kind 99 with flags 0x0 needs a newer warplens"));
  chunks[3].header.flags = wlt::kSkippable;
  EXPECT_TRUE(must(read(sealed(chunks))).records == sample_records(4));
  EXPECT_THAT(error_of(convert_file(path_, folder_ / "t.wlt")), HasSubstr("converting would lose"));
}

TEST_F(Reader, NonsenseBehindValidChecksumsIsRefusedOrConverted) {
  const auto original = sample_chunks();
  EXPECT_TRUE(rc::check([&](const std::array<std::tuple<uint8_t, uint16_t, char>, 8>& edits) {
    for (const auto& [chunk, at, value] : edits) {
      auto chunks = original;
      std::string& stored = chunks[chunk % chunks.size()].stored;
      stored[at % stored.size()] = value;
      const Status converted = convert_file(put_file(path_, sealed(chunks)), folder_ / "t.ndjson");
      if (!converted.ok())
        RC_ASSERT(converted.error().what.starts_with(path_.native() + ": at byte"));
    }
  }));
}

TEST_F(Reader, SummaryRanksLinesAndInstructions) {
  const TraceSummary summary = must(summarize_trace(kTestData / "v1.wlt", 1));
  EXPECT_EQ(summary.counts[Mode::kRegTrace], 8U);
  EXPECT_THAT(summary.hottest_lines, ElementsAre(testing::FieldsAre("scale.cu", 7, 12)));
  EXPECT_THAT(summary.hottest_instructions,
              ElementsAre(testing::FieldsAre(0, 0, HasSubstr("LDG"), 12)));
}

TEST_F(Reader, AFolderListsItsTracesInLaunchOrder) {
  EXPECT_THAT(error_of(find_traces(folder_.path())), HasSubstr("holds no trace"));
  for (const char* name : {"k_iter10.wlt", "k_iter2.ndjson", "k_iter2.ndjson.manifest.json",
                           "cutracer_kernel_events_1.ndjson", "k.cubin", "rank/k.ndjson.zst"}) {
    put_file(folder_ / name, "");
  }
  EXPECT_THAT(must(find_traces(folder_.path())),
              ElementsAre(folder_ / "k_iter2.ndjson", folder_ / "k_iter10.wlt",
                          folder_ / "rank/k.ndjson.zst"));
}

}  // namespace
}  // namespace warplens::trace
