#include "runtime/sorter.h"

#include <chrono>

namespace warplens::runtime {
namespace {

constexpr size_t kPilesKept = 4;

}  // namespace

uint32_t TagTable::add(std::shared_ptr<LaunchTrace> trace) {
  const std::lock_guard lock(mutex_);
  do {
    last_tag_ += 1U << rewrite::kWarpBits;
  } while (last_tag_ == 0 || traces_.contains(last_tag_));
  traces_.emplace(last_tag_, std::move(trace));
  return last_tag_;
}

void TagTable::remove(uint32_t tag) {
  const std::lock_guard lock(mutex_);
  traces_.erase(tag);
}

std::shared_ptr<LaunchTrace> TagTable::find(uint32_t tag) const {
  const std::shared_lock lock(mutex_);
  const auto found = traces_.find(tag);
  return found == traces_.end() ? nullptr : found->second;
}

void Sorter::start() {
  used_ = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  timestamp_ = std::chrono::duration_cast<std::chrono::nanoseconds>(now).count();
}

bool Sorter::select(uint32_t tag) {
  if (current_ < used_ && piles_[current_].tag == tag) return true;
  for (current_ = 0; current_ < used_; ++current_) {
    if (piles_[current_].tag == tag) return true;
  }
  std::shared_ptr<LaunchTrace> trace = tags_.find(tag);
  if (!trace) return false;
  if (used_ == piles_.size()) piles_.emplace_back();
  Pile& pile = piles_[used_++];
  pile.tag = tag;
  pile.trace = std::move(trace);
  pile.batch.clear();
  return true;
}

Sorter::Verdict Sorter::add(const rewrite::RecordHeader& header, const uint32_t* payload) {
  if (!select(header.tag())) return Verdict::kUnknownTag;
  Pile& pile = piles_[current_];
  const LaunchTrace& trace = *pile.trace;
  if (!rewrite::is_plausible(trace.sites(), trace.shape(), header)) return Verdict::kImplausible;
  rewrite::decode_record(trace.sites(), trace.shape(), header, payload, timestamp_, pile.batch);
  return Verdict::kAdded;
}

void Sorter::reserve() {
  for (size_t i = 0; i < used_; ++i) {
    Pile& pile = piles_[i];
    last_turn_ = pile.trace->reserve(pile.batch);
    if (i + 1 < used_) pile.trace->write(last_turn_, pile.batch);
  }
}

void Sorter::write() {
  if (used_ == 0) return;
  const Pile& last = piles_[used_ - 1];
  last.trace->write(last_turn_, last.batch);
  if (piles_.size() > kPilesKept) piles_.resize(kPilesKept);
  for (Pile& pile : piles_) pile.trace.reset();
  used_ = 0;
}

}  // namespace warplens::runtime
