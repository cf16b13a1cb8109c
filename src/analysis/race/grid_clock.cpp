#include "analysis/race/grid_clock.h"

#include <bit>

namespace warplens::analysis::race {

/// An immutable radix tree. A fork's ids agree with `prefix` above `bit`; a leaf has no bit.
struct GridClock::Node {
  uint32_t prefix = 0;
  uint32_t bit = 0;
  std::shared_ptr<const Node> children[2];
  Clock clock;

  static uint32_t above(uint32_t id, uint32_t bit) { return id & ~(bit | (bit - 1)); }
  bool spans(uint32_t id) const { return bit == 0 ? id == prefix : above(id, bit) == prefix; }
  size_t side_of(uint32_t id) const { return (id & bit) != 0 ? 1 : 0; }
};

namespace {

using Node = GridClock::Node;
using Tree = std::shared_ptr<const Node>;

bool has_children(const Tree& fork, const Tree (&children)[2]) {
  return fork->children[0] == children[0] && fork->children[1] == children[1];
}

Tree make_fork(uint32_t prefix, uint32_t bit, const Tree (&children)[2]) {
  return std::make_shared<const Node>(Node{prefix, bit, {children[0], children[1]}});
}

Tree join_leaves(const Tree& a, const Tree& b) {
  if (a->clock.covers(b->clock)) return a;
  if (b->clock.covers(a->clock)) return b;
  auto both = std::make_shared<Node>(*a);
  both->clock.join(b->clock);
  return both;
}

Tree join_trees(const Tree& a, const Tree& b) {
  if (!b || a == b) return a;
  if (!a) return b;
  if (a->bit < b->bit) return join_trees(b, a);
  if (!a->spans(b->prefix)) {
    const uint32_t bit = std::bit_floor(a->prefix ^ b->prefix);
    const bool a_is_high = (a->prefix & bit) != 0;
    return make_fork(Node::above(a->prefix, bit), bit, {a_is_high ? b : a, a_is_high ? a : b});
  }
  if (a->bit == 0) return join_leaves(a, b);

  Tree children[2] = {a->children[0], a->children[1]};
  if (a->bit == b->bit) {
    for (const size_t side : {0, 1}) children[side] = join_trees(children[side], b->children[side]);
    if (has_children(b, children)) return b;
  } else {
    Tree& child = children[a->side_of(b->prefix)];
    child = join_trees(child, b);
  }
  return has_children(a, children) ? a : make_fork(a->prefix, a->bit, children);
}

}  // namespace

GridClock::GridClock(ClusterId cluster, const Clock& clock) {
  if (clock.empty()) return;
  root_ =
      std::make_shared<const Node>(Node{.prefix = static_cast<uint32_t>(cluster), .clock = clock});
}

const Clock* GridClock::find(ClusterId cluster) const {
  const auto id = static_cast<uint32_t>(cluster);
  for (const Node* node = root_.get(); node != nullptr && node->spans(id);
       node = node->children[node->side_of(id)].get()) {
    if (node->bit == 0) return &node->clock;
  }
  return nullptr;
}

void GridClock::join(const GridClock& other) { root_ = join_trees(root_, other.root_); }

}  // namespace warplens::analysis::race
