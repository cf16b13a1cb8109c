// What holds for every format: what is written is read, in order, however the writer ended.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <random>
#include <thread>

#include "trace/call_sites.h"
#include "trace/manifest.h"
#include "trace/read/testing.h"
#include "trace/testing_race.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;
using State = Outcome::State;
using testing::HasSubstr;

/// Numbers of every length, and rows that are constant, strided, nearly so, arbitrary, or like
/// earlier ones.
RecordBatch random_batch(std::mt19937_64& random, size_t records,
                         const KernelInfo& kernel = *sample_kernel()) {
  const auto number = [&] { return random() >> random() % 64; };
  const auto word = [&] { return static_cast<uint32_t>(number()); };
  RecordBatch batch;
  RecordHead head;
  std::array<std::array<uint32_t, kLanes>, 4> shapes{};
  for (auto& shape : shapes) std::ranges::generate(shape, word);
  for (size_t i = 0; i < records; ++i) {
    head.site = static_cast<uint32_t>(random() % kernel.sites.size());
    if (random() % 2) head.active_mask = random() % 2 ? UINT32_MAX : word();
    if (random() % 2) head.cta = {word(), word(), word()};
    if (random() % 2) head.warp = number();
    if (random() % 2) head.timestamp = number();
    const auto words = batch.add(head, kernel.sites[head.site].payload_words());
    for (size_t row = 0; row < words.size(); row += kLanes) {
      const uint32_t base = random() % 4 ? word() : 0, stride = random() % 2 ? word() : 0;
      const uint32_t noisy_lanes = random() % 3 ? 0 : word();
      const uint32_t* shape = random() % 2 ? shapes[random() % shapes.size()].data() : nullptr;
      for (uint32_t lane = 0; lane < kLanes && row + lane < words.size(); ++lane) {
        const uint32_t rise = shape != nullptr ? shape[lane] : lane * stride;
        const uint32_t regular = head.active_mask >> lane & 1 ? base + rise : 0;
        words[row + lane] = noisy_lanes >> lane & 1 ? word() : regular;
      }
    }
  }
  return batch;
}

bool is_prefix(const std::vector<WholeRecord>& part, const std::vector<WholeRecord>& all) {
  return part.size() <= all.size() && std::equal(part.begin(), part.end(), all.begin());
}

void expect_race_sample(const WholeTrace& trace) {
  KernelInfo kernel = *race_kernel();
  std::vector<WholeRecord> written;
  unpack(race_batch(), std::exchange(kernel.sites, {}), written);
  EXPECT_TRUE(trace.records == written);
  EXPECT_TRUE(*trace.header.kernel == kernel);
  EXPECT_EQ(trace.outcome.state, State::kComplete);
  EXPECT_TRUE(trace.warnings.empty());
}

class EveryFormat : public testing::TestWithParam<Format> {
 protected:
  const TempFolder folder_;
  const fs::path path_ = folder_ / "trace";
};

INSTANTIATE_TEST_SUITE_P(Formats, EveryFormat, testing::ValuesIn(kAllFormats),
                         [](const auto& test) { return std::string(format_name(test.param)); });

TEST_P(EveryFormat, KeepsTheKernelTheLaunchAndTheOutcome) {
  KernelInfo kernel = *sample_kernel();
  kernel.sites.clear();
  for (const Outcome& outcome : {Outcome{}, Outcome{State::kIncomplete, "the GPU \"faulted\""},
                                 Outcome{State::kNative, "no free register"}}) {
    const WholeTrace trace = must(read_whole(write_sample(path_, GetParam(), 0, outcome)));
    EXPECT_TRUE(*trace.header.kernel == kernel);
    EXPECT_TRUE(trace.header.launch == sample_launch());
    EXPECT_EQ(trace.header.foreign_metadata, std::nullopt);
    EXPECT_TRUE(trace.outcome == outcome);
    EXPECT_TRUE(trace.warnings.empty());
  }
}

TEST_P(EveryFormat, KeepsTransfersTheCallStackAndTheSelection) {
  const WholeTrace trace = must(read_whole(write_tensors(path_, {GetParam()})));
  std::vector<WholeRecord> written;
  unpack(tensor_batch(), tensor_kernel()->sites, written);
  EXPECT_TRUE(trace.records == written);
  EXPECT_TRUE(trace.header.launch == tensor_launch());
  EXPECT_TRUE(trace.header.kernel->selection == tensor_kernel()->selection);
  EXPECT_EQ(trace.header.foreign_metadata, std::nullopt);
  EXPECT_EQ(after_round_trip(path_), file_text(write_tensors(folder_ / "direct", {})));
}

TEST_P(EveryFormat, KeepsRaceSitesInlineChainsAndTheSelection) {
  expect_race_sample(must(read_whole(write_race(path_, {GetParam()}))));
  EXPECT_EQ(after_round_trip(path_), file_text(write_race(folder_ / "direct", {})));
  must(convert_file(path_, folder_ / "t.wlt"));
  must(convert_file(folder_ / "t.wlt", folder_ / "t.ndjson"));
  expect_race_sample(must(read_whole(folder_ / "t.ndjson")));
}

TEST(RaceSample, IsReadFromVersionOneFiles) {
  for (const char* name : {"v1-race.wlt", "v1-race.ndjson"})
    expect_race_sample(
        must(read_whole(fs::path(WARPLENS_SOURCE_DIR) / "src/trace/testdata" / name)));
}

TEST(RaceSample, ALineThatLeavesItsMeaningOpenIsRefused) {
  const TempFolder folder;
  const std::string whole = file_text(write_race(folder / "whole", {}));
  for (const std::string key : {"active_mask", "ipoint", "regs_indices", "uregs_indices"}) {
    std::string text = whole;
    text.insert(text.find('"' + key) + 1, "x");
    EXPECT_THAT(error_of(read_whole(put_file(folder / "t", text))), HasSubstr('"' + key));
  }
}

TEST_P(EveryFormat, ReadsBackArbitraryRaceRecordsAndChains) {
  EXPECT_TRUE(rc::check([&](uint64_t seed, uint8_t size) {
    std::mt19937_64 random(seed);
    const auto kernel = std::make_shared<KernelInfo>(*race_kernel());
    std::erase_if(kernel->sites, [](const Site& site) { return site.mode != Mode::kRace; });
    for (InstructionInfo& instruction : kernel->instructions) {
      instruction.inlined_at.resize(random() % 4);
      for (CallSite& call : instruction.inlined_at)
        call = {static_cast<uint32_t>(random() % 2), static_cast<uint32_t>(random() % 2)};
    }
    const RecordBatch batch = random_batch(random, size % 16, *kernel);
    const auto writer = must(TraceWriter::create(path_, kernel, sample_launch(), {GetParam()}));
    write_batch(*writer, batch);
    must(writer->finish({}));
    std::vector<WholeRecord> written;
    unpack(batch, kernel->sites, written);
    const WholeTrace trace = must(read_whole(path_));
    RC_ASSERT(trace.records == written);
    RC_ASSERT(trace.header.kernel->instructions == kernel->instructions);
  }));
}

TEST(CallSites, ADamagedTableIsRefused) {
  const auto problem = [](const CallSiteTable& table) {
    std::vector<InstructionInfo> instructions(1);
    return error_of(unpack_call_sites(table, instructions));
  };
  EXPECT_THAT(problem({{0}, {5}, {1}, {1}}), HasSubstr("before it is defined"));
  EXPECT_THAT(problem({{0}, {5}, {0}, {2}}), HasSubstr("before it is defined"));
  EXPECT_THAT(problem({{0}, {}, {0}, {1}}), HasSubstr("differ in length"));
  EXPECT_THAT(problem({{0}, {5}, {0}, {}}), HasSubstr("differ in length"));
}

TEST_P(EveryFormat, TheSizeLimitLeavesAPrefixThatIsIncomplete) {
  const auto writer = must(TraceWriter::create(path_, sample_kernel(), sample_launch(),
                                               {.format = GetParam(), .size_limit_bytes = 20000}));
  for (int i = 0; i < 200; ++i) write_batch(*writer, sample_batch());
  EXPECT_TRUE(writer->exceeded_size_limit());
  EXPECT_THAT(error_of(writer->finish({})), HasSubstr("Trace size limit exceeded"));
  EXPECT_THAT(fs::file_size(path_), testing::AllOf(testing::Ge(20000U), testing::Lt(24000U)));
  const WholeTrace trace = must(read_whole(path_));
  EXPECT_EQ(trace.outcome.state, State::kIncomplete);
  EXPECT_THAT(trace.outcome.reason, HasSubstr("size limit"));
  EXPECT_TRUE(trace.warnings.empty());
  EXPECT_TRUE(is_prefix(trace.records, sample_records(200)));
}

TEST_P(EveryFormat, ReadsBackArbitraryRecords) {
  EXPECT_TRUE(rc::check([&](uint64_t seed, const std::array<uint8_t, 3>& sizes) {
    std::mt19937_64 random(seed);
    std::vector<WholeRecord> written;
    const auto writer = sample_writer(path_, GetParam());
    for (const uint8_t size : sizes) {
      const RecordBatch batch = random_batch(random, size % 16);
      write_batch(*writer, batch);
      unpack(batch, sample_kernel()->sites, written);
    }
    must(writer->finish({}));
    RC_ASSERT(must(read_whole(path_)).records == written);
  }));
}

TEST_P(EveryFormat, ConvertsToTheSameBytesAsWritingNdjson) {
  std::mt19937_64 random(1);
  const RecordBatch several_frames = random_batch(random, 6000);
  for (const auto& [path, format] :
       {std::pair{path_, GetParam()}, {folder_ / "direct", Format::kNdjson}}) {
    const auto writer = sample_writer(path, format);
    write_batch(*writer, several_frames);
    must(writer->finish({}));
  }
  EXPECT_TRUE(after_round_trip(path_) == file_text(folder_ / "direct"));
  must(convert_file(path_, folder_ / "t.ndjson"));
  EXPECT_EQ(file_text(manifest_path(folder_ / "t.ndjson")),
            file_text(manifest_path(folder_ / "direct")));
}

TEST_P(EveryFormat, ACutAtAnyByteGivesAPrefixThatIsIncomplete) {
  const std::string whole = file_text(write_sample(path_, GetParam(), 2));
  const auto all = sample_records(2);
  size_t most_records = 0;
  for (size_t size = whole.size() - 1; size > 0; --size) {
    fs::resize_file(path_, size);
    const WholeTrace trace = must(read_whole(path_));
    ASSERT_EQ(trace.outcome.state, State::kIncomplete) << size;
    ASSERT_EQ(trace.warnings.size(), 1U) << size;
    ASSERT_TRUE(is_prefix(trace.records, all)) << size;
    most_records = std::max(most_records, trace.records.size());
  }
  EXPECT_EQ(most_records, all.size());
}

TEST_P(EveryFormat, DamageNeverPassesForTheOriginalWhereThereAreChecksums) {
  const std::string whole = file_text(write_sample(path_, GetParam(), 2));
  const auto all = sample_records(2);
  EXPECT_TRUE(rc::check([&] {
    for (int i = 0; i < 5; ++i) {
      std::string damaged = whole;
      damaged[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, whole.size()))] ^=
          *rc::gen::nonZero<char>();
      const auto trace = read_whole(put_file(path_, damaged));
      if (!trace.ok()) {
        RC_ASSERT(trace.error().what.starts_with(path_.native() + ":"));
      } else if (GetParam() != Format::kNdjson) {
        RC_ASSERT(GetParam() == Format::kZstd);
        RC_ASSERT(trace->outcome.state == State::kIncomplete || trace->records == all);
      }
    }
  }));
}

TEST_P(EveryFormat, ManyThreadsKeepTheOrderOfTheirTickets) {
  const auto writer = sample_writer(path_, GetParam());
  std::atomic<uint64_t> total = 0;
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (uint64_t seed = 0; seed < 8; ++seed) {
      threads.emplace_back([&, seed] {
        std::mt19937_64 random(seed);
        for (int i = 0; i < 20; ++i) {
          // Large pieces wait for their turn, and small ones are queued.
          const size_t size = i % 10 == 5 ? 4000 : random() % 5;
          const auto ticket = writer->reserve(size);
          RecordBatch batch;
          for (size_t n = 0; n < size; ++n) {
            std::ranges::generate(
                batch.add({.site = 2, .warp = ticket.first_index + n}, 2 * kLanes),
                std::ref(random));
          }
          writer->write(ticket, batch);
          total += size;
        }
      });
    }
  }
  must(writer->finish({}));
  const WholeTrace trace = must(read_whole(path_));
  EXPECT_EQ(trace.outcome.state, State::kComplete);
  ASSERT_EQ(trace.records.size(), total);
  for (uint64_t i = 0; i < total; ++i) {
    ASSERT_EQ(trace.records[i].index, i);
    ASSERT_EQ(trace.records[i].head.warp, i);
  }
}

TEST_P(EveryFormat, WritesToAPipe) {
  ASSERT_EQ(::mkfifo(path_.c_str(), 0600), 0);
  std::jthread writer([&] { write_sample(path_, GetParam(), 500); });
  const std::string received = file_text(path_);
  writer.join();
  EXPECT_TRUE(fs::is_fifo(path_));
  const WholeTrace trace = must(read_whole(put_file(path_, received)));
  EXPECT_EQ(trace.outcome.state, State::kComplete);
  EXPECT_TRUE(trace.records == sample_records(500));
}

TEST_P(EveryFormat, AKilledWriterLeavesItsRecordsAndIsIncomplete) {
  const auto write_and_die = [&] {
    const auto writer = sample_writer(path_, GetParam());
    write_batch(*writer, sample_batch());
    std::raise(SIGKILL);
  };
  write_sample(path_, GetParam());
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  const WholeTrace trace = must(read_whole(path_));
  EXPECT_EQ(trace.outcome.state, State::kIncomplete);
  EXPECT_TRUE(trace.records == sample_records());
  EXPECT_EQ(trace.header.kernel->files, sample_kernel()->files);
}

TEST_P(EveryFormat, AFullDiskIsReportedAndLeavesAPrefix) {
  const auto write_past_limit = [&] {
    const rlimit limit{20000, 20000};
    ::setrlimit(RLIMIT_FSIZE, &limit);
    const auto writer = sample_writer(path_, GetParam());
    for (int i = 0; i < 200; ++i) write_batch(*writer, sample_batch());
    std::fputs(error_of(writer->finish({})).c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(write_past_limit(), testing::ExitedWithCode(0), "cannot write .*: File too large");
  const WholeTrace trace = must(read_whole(path_));
  EXPECT_EQ(trace.outcome.state, State::kIncomplete);
  EXPECT_GT(trace.records.size(), 10U);
  EXPECT_TRUE(is_prefix(trace.records, sample_records(200)));
}

TEST_P(EveryFormat, ConversionKeepsIncompleteness) {
  write_sample(path_, GetParam(), 2);
  fs::resize_file(path_, fs::file_size(path_) - 60);
  for (const char* name : {"t.wlt", "t.ndjson"}) {
    must(convert_file(path_, folder_ / name));
    EXPECT_TRUE(must(read_whole(folder_ / name)).outcome == must(read_whole(path_)).outcome);
  }
}

TEST(Convert, RefusesToOverwriteItsInputUnderAnyName) {
  const TempFolder folder;
  const std::string before = file_text(write_sample(folder / "t.wlt", Format::kWlt));
  fs::create_symlink(folder / "t.wlt", folder / "link.ndjson");
  EXPECT_THAT(error_of(convert_file(folder / "t.wlt", folder / "link.ndjson")),
              HasSubstr("would overwrite the input"));
  EXPECT_EQ(file_text(folder / "t.wlt"), before);
}

}  // namespace
}  // namespace warplens::trace
