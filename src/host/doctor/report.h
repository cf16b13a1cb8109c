// What the doctor found. Every report has every check, in one order.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "support/result.h"

namespace warplens::doctor {

/// Those of CUPTI and the driver are named after the fault that they look for.
enum class Check : uint8_t {
  kMissing,
  kHeaderOnly,
  kUnloadable,
  kOffPath,
  kWrongMajor,
  kShadowed,
  kCacheContradiction,
  kNoDriver,
  kDriverTooOld,
  kSubscriberConflict,
  kCounters,
  kUnsupportedDevice,
  kProbeFailed,
  kLibrary,
  kNvdisasm,
  kSettings,
  kCacheFolder,
  kCudaGdb,
  kPtrace,
  kNvml,
  kTrace,
};

enum class Verdict : uint8_t { kSkipped, kOk, kWarn, kFail };

struct Candidate {
  std::string path;
  std::string soname;   ///< Empty if unknown.
  std::string problem;  ///< Empty if it has none.
  bool used = false;
};

class Report {
 public:
  void ok(Check check, std::string evidence) { set(check, Verdict::kOk, {std::move(evidence)}); }
  void warn(Check check, Error problem) { set(check, Verdict::kWarn, std::move(problem)); }
  void fail(Check check, Error problem) { set(check, Verdict::kFail, std::move(problem)); }
  void skip(Check check, std::string why) { set(check, Verdict::kSkipped, {std::move(why)}); }

  /// Skips those from `first` to `last` that have no result yet.
  void skip_open(Check first, Check last, const std::string& why);

  /// Why to skip what depends on the checks from `first` to `last`; empty if none of them failed.
  std::string blocker(Check first, Check last) const;

  void add(Candidate candidate) { candidates_.push_back(std::move(candidate)); }

  size_t count(Verdict verdict) const;
  std::vector<std::string> lines() const;
  std::string json() const;

 private:
  struct Row {
    Verdict verdict = Verdict::kSkipped;
    Error words;  ///< The evidence, and the remedy.
  };

  void set(Check check, Verdict verdict, Error words);

  std::array<Row, static_cast<size_t>(Check::kTrace) + 1> rows_;
  std::vector<Candidate> candidates_;
};

}  // namespace warplens::doctor
