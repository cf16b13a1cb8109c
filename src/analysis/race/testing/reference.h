// The naive race detector: full vector clocks for every lane and asynchronous operation, every
// access kept, all pairs compared. It shares no code with the checker.
#pragma once

#include <deque>
#include <tuple>

#include "analysis/race/testing/execution.h"

namespace warplens::analysis::race::testing {

/// The checker may lie anywhere between the two.
enum class Reading : uint8_t {
  kStrict,
  /// Adds what hardware guarantees and PTX does not, such as that a fence serves a whole warp.
  kLenient,
};

struct Race {
  size_t first = 0;  ///< An operation's index, as is the next.
  size_t second = 0;
  uint64_t from = 0;  ///< The bytes that they share. Each CTA's shared memory lies apart.
  uint64_t to = 0;
};

class Reference {
 public:
  Reference(const Shape& shape, Reading reading);

  /// Those that it would have with earlier operations and with itself, if it came next.
  std::vector<Race> races_of(const Op& op) const;
  void run(const Op& op);

 private:
  struct Clock {
    std::vector<uint32_t> times;

    bool has(size_t agent, uint32_t time) const;
    void raise(size_t agent, uint32_t time);
    void join(const Clock& other);
  };

  struct Knows {
    Clock seen;      ///< Happens before.
    Clock executed;  ///< Is over, with fences or without.
    Clock released_in_cta, released;
    Clock delivered_in_cta, delivered;
    Clock past_shared_proxy, past_global_proxy;

    void join(const Knows& other);
    void add(size_t agent, uint32_t time);
    Knows for_other_cta() const;
  };

  struct Access {
    size_t op = 0;
    Do kind = Do::kLoad;
    Who who;
    uint32_t lane = 0;
    uint64_t from = 0;
    uint64_t to = 0;
    bool writes = false;
    Strength strength = Strength::kWeak;
    uint64_t value = 0;
    bool follows_fence = false;
    size_t agent = 0;
    uint32_t time = 0;
  };

  struct Groups {
    std::vector<size_t> open;
    std::deque<std::vector<size_t>> committed;
  };

  struct Thread {
    Knows knows;
    std::optional<size_t> agent;
    uint32_t time = 0;
    bool has_fenced = false;
    Groups copies, bulk_reads, bulk_writes;
    std::vector<size_t> all_copies;
  };

  /// What the release sequence that ends in a value carries.
  struct Message {
    Knows for_all;
    std::map<uint32_t, Knows> for_cta;
  };

  using Key = std::pair<uint32_t, uint32_t>;

  size_t index_of(const Who& who, uint32_t lane) const;
  template <typename Visit>
  void each_thread(const Who& who, Visit visit);
  Knows gather(const Who& who);
  void tell(const Who& who, const Knows& news);

  std::vector<Access> accesses_of(const Op& op) const;
  bool races(const Access& first, const Access& second) const;
  bool follows_twin(const Access& write, const Access& read) const;
  bool repeats_copy(const Access& copy, const Access& other) const;
  bool is_overwritten(const Access& first, const Access& second) const;

  void access(const Op& op);
  void signal(const Op& op);
  void complete_groups(const Op& op);
  void synchronize(const Op& op);
  void use_mbarrier(const Op& op);
  void fence(const Op& op);

  Shape shape_;
  bool is_lenient_;
  size_t ops_ = 0;
  size_t agents_ = 0;
  std::vector<Thread> threads_;
  std::vector<Access> accesses_;
  std::map<uint32_t, Knows> exited_, at_cluster_barrier_;
  std::map<Key, Knows> at_barrier_, at_mbarrier_, past_mbarrier_;
  std::map<Key, std::vector<Who>> waiting_;
  std::map<std::pair<uint64_t, uint32_t>, Message> messages_;  ///< By address and value.
};

}  // namespace warplens::analysis::race::testing
