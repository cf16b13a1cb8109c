// Recovers a kernel's matrix multiplications from the records of its MMA instructions.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "analysis/cta_counts.h"
#include "analysis/mma_decode.h"
#include "trace/header.h"

namespace warplens::analysis {

/// Descriptors are data, so a damaged trace could have a new form in every record.
inline constexpr size_t kMaxMmaForms = 1024;

struct CtaTile {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;  ///< What one accumulator takes in before a commit; 0 if none was traced.
  bool operator==(const CtaTile&) const = default;
};

/// Infers the tile from the first step of one CTA. Accumulators that start from the same piece of
/// A are in one row of the tile, and those that start from the same piece of B in one column.
class TileFinder {
 public:
  void add(uint64_t warp, uint64_t warpgroup, const MmaExecution& run);
  void commit(uint64_t warp);
  std::optional<CtaTile> tile(const MmaForm& form) const;

 private:
  using Pieces = std::pair<uint64_t, uint64_t>;

  std::set<std::pair<uint64_t, uint32_t>> accumulators_;  ///< With their warpgroups.
  std::vector<Pieces> first_pieces_;
  uint64_t first_warp_ = 0;
  uint32_t first_accumulator_ = 0;
  uint64_t steps_ = 0;
  bool committed_ = false;
};

/// The executions of one form.
struct MmaUse {
  MmaForm form;
  std::set<uint32_t> pcs;
  CtaCounts counts;
  std::map<uint32_t, uint64_t> a_starts, b_starts;  ///< Executions by shared address.
  std::array<uint32_t, 3> first_cta{};
  TileFinder tiles;
};

class MmaAnalysis {
 public:
  explicit MmaAnalysis(trace::TraceHeader header) : header_(std::move(header)) {}

  /// `sites` may grow from call to call. Each warp's records must be in order.
  void add(const trace::RecordBatch& batch, std::span<const trace::Site> sites);

  /// In the order of their first use.
  const std::vector<MmaUse>& uses() const { return uses_; }
  uint64_t total_ops() const { return total_ops_; }
  /// What the trace could not tell, and how to record one that can.
  std::vector<std::string> notes() const;

 private:
  struct SiteRole {
    std::optional<MmaInstruction> mma;
    bool commits = false;
    std::optional<MmaForm> warp_mma;
  };

  SiteRole role_of(const trace::Site& site) const;
  void add_execution(const trace::Site& site, const trace::RecordHead& head,
                     const MmaExecution& run);

  trace::TraceHeader header_;
  std::vector<SiteRole> roles_;
  std::vector<MmaUse> uses_;
  std::map<MmaForm, size_t> by_form_;
  uint64_t total_ops_ = 0;
  uint64_t unlisted_ops_ = 0;
  bool has_registers_ = false;
  bool lacks_registers_ = false;
};

}  // namespace warplens::analysis
