// Judges one access against what the shadow remembers, and then remembers it too.
#pragma once

#include "analysis/race/cluster.h"

namespace warplens::analysis::race {

/// The bytes that an access writes in one line.
struct Written {
  bool is_known = false;
  std::array<uint8_t, kLineBytes> bytes;
};

sass::Scope scope_of(const sass::Ordering& ordering, const Actor& actor);

/// For an access that is not strong, and is known to follow all that it conflicts with.
void remember_settled(Line& line, const Access& access, const Written& written);

class Judge {
 public:
  /// For all lines of one access by the event's lanes.
  Judge(Cluster& cluster, const Event& event, const Actor& actor);

  /// `place` is the start of a line.
  void check(const Place& place, const Access& access, const Written& written);
  /// Two lanes of this very instruction write different values to these bytes.
  void report_clash(const Place& line, Lanes lanes, ByteMask bytes);

  /// These two return true only where check() would let a write take the earlier access's place,
  /// and then report what it would. `lanes` is zero if the bytes belong to no particular lane.
  bool settle_whole(const Participant& earlier, Lanes lanes, uint32_t shared_lines);
  bool settle(const Place& place, const Access& earlier, const Access& later);
  /// Whether settle() has nothing to report, so that bytes overwritten since do not matter.
  bool settles_in_silence(const Actor& earlier) const;

 private:
  struct Part;
  struct Subject;

  void check_line(Line& line, const Subject& subject);
  void check_list(AccessList& list, const Subject& subject, ByteMask& repeated);
  void remember(Line& line, const Subject& subject);

  /// Returns the bytes at which `earlier` need not be kept.
  ByteMask judge(const Access& earlier, const Subject& subject, ByteMask& repeated);
  bool judge_unordered(const Access& earlier, const Subject& subject, ByteMask bytes);
  void judge_proxy(const Access& earlier, const Part& part);

  bool lacks_own_wait(const Actor& first) const;
  bool needs_only_to_be_over(const Actor& first, Memory memory) const;
  /// Why an earlier access needs no fence.
  enum class Excuse : uint8_t { kNone, kIsOver, kFreedByProducts };
  Excuse excuse_for(const Actor& first, Memory memory) const;
  bool needs_proxy_fence(const Actor& first, Memory memory) const;
  Lanes fenced_lanes(const Actor& first, Memory memory) const;

  ByteMask unordered(const Access& earlier, const Access& later, Views views) const;
  bool knows_whole(const Participant& earlier, Lanes lanes, Views views) const;
  Lanes known_to_any(const Actor& actor, Views views, bool own) const;
  Lanes known_lanes(const Knowledge& knows, const Actor& actor, Views views) const;
  bool is_observed(const Access& earlier, const Subject& subject, ByteMask bytes) const;
  bool is_own(const Actor& earlier) const;
  bool may_overlap(const Actor& earlier, Memory memory) const;
  ByteMask seen_from_others(const Access& earlier, const Subject& subject) const;
  void report(Cause cause, Severity severity, const Access& earlier, const Part& subject,
              ByteMask bytes);

  Cluster& cluster_;
  const Event& event_;
  const Warp& warp_;
  const Actor actor_;
  const sass::Ordering& ordering_;
  bool has_raced_ = false;
};

}  // namespace warplens::analysis::race
