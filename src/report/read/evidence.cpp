#include "report/read/evidence.h"

namespace warplens::report {
namespace {

using analysis::Timeline;
using analysis::WaitGraph;
using analysis::WarpMap;

/// Far more than warplens writes, and few enough to draw at once.
constexpr size_t kMostItems = 1024;

std::vector<Fields> few_items(const Fields& array) {
  std::vector<Fields> items = array.items();
  if (items.size() > kMostItems) array.refuse("has over " + std::to_string(kMostItems) + " items");
  return items;
}

uint32_t number_below(const Fields& number, size_t end) {
  const auto value = number.number<uint32_t>();
  if (value >= end) number.refuse("is not below " + std::to_string(end));
  return value;
}

std::vector<uint32_t> numbers_below(const Fields& array, size_t end) {
  std::vector<uint32_t> numbers;
  for (const Fields& item : few_items(array)) numbers.push_back(number_below(item, end));
  return numbers;
}

Timeline timeline_from(const Fields& fields, size_t sides) {
  Timeline timeline;
  for (const Fields& lane : few_items(fields["lanes"])) {
    timeline.lanes.push_back(
        {cta_from(lane["cta"]), lane["warp"].number<uint32_t>(), lane["operation"].text()});
  }
  for (const Fields& item : few_items(fields["events"])) {
    Timeline::Event event{number_below(item["lane"], timeline.lanes.size()), item["kind"].text(),
                          item["label"].text()};
    if (item.has("side")) event.side = number_below(item["side"], sides);
    item.get("threads", event.threads);
    if (item.has("place")) event.place = place_from(item["place"]);
    timeline.events.push_back(std::move(event));
  }
  const size_t events = timeline.events.size();
  for (const Fields& edge : few_items(fields["edges"])) {
    timeline.edges.push_back({number_below(edge["from"], events), number_below(edge["to"], events),
                              edge["kind"].text(), edge["label"].text()});
  }
  return timeline;
}

WaitGraph graph_from(const Fields& fields) {
  WaitGraph graph;
  const std::vector<Fields> waits = few_items(fields["waits"]);
  for (const Fields& item : few_items(fields["waiters"])) {
    graph.waiters.push_back({number_below(item["wait"], waits.size()), cta_from(item["cta"]),
                             numbers_below(item["warps"], std::numeric_limits<uint32_t>::max()),
                             place_from(item["place"])});
  }
  for (const Fields& item : waits) {
    WaitGraph::Wait wait{.object = item["object"].text(),
                         .cause = item["cause"].text(),
                         .awaited = numbers_below(item["awaited"], graph.waiters.size()),
                         .unable = numbers_below(item["unable"], graph.waiters.size())};
    for (const Fields& note : few_items(item["notes"])) wait.notes.push_back(note.text());
    graph.waits.push_back(std::move(wait));
  }
  fields.get("omitted_waiters", graph.omitted_waiters);
  return graph;
}

WarpMap map_from(const Fields& fields) {
  constexpr uint32_t kMostWarps = 32;
  WarpMap map{.warps_per_cta = number_below(fields["warps_per_cta"], kMostWarps + 1),
              .grid_ctas = fields["grid_ctas"].number<uint64_t>(),
              .running_ctas = fields["running_ctas"].number<uint64_t>()};
  if (fields.has("finished_ctas")) map.finished_ctas = fields["finished_ctas"].number<uint64_t>();
  for (const Fields& place : fields["places"].items()) map.places.push_back(place_from(place));
  for (const Fields& item : few_items(fields["groups"])) {
    WarpMap::Group group{item["count"].number<uint64_t>()};
    for (const Fields& cta : few_items(item["ctas"])) group.ctas.push_back(cta_from(cta));
    for (const Fields& state : few_items(item["states"])) {
      group.states.push_back({state["warp"].number<uint32_t>(), state["threads"].number<uint32_t>(),
                              state["status"].text()});
      if (state.has("place"))
        group.states.back().place = number_below(state["place"], map.places.size());
    }
    map.groups.push_back(std::move(group));
  }
  return map;
}

}  // namespace

analysis::SourceFrame frame_from(const Fields& fields) {
  analysis::SourceFrame frame;
  fields.get("file", frame.file);
  fields.get("line", frame.line);
  return frame;
}

analysis::CodePlace place_from(const Fields& fields) {
  analysis::CodePlace place{.pc = fields["pc"].number<uint32_t>()};
  fields.get("function", place.function);
  fields.get("sass", place.sass);
  for (const Fields& frame : fields.items_of("frames")) place.frames.push_back(frame_from(frame));
  return place;
}

analysis::CtaIndex cta_from(const Fields& fields) {
  analysis::CtaIndex cta{};
  const std::vector<Fields> axes = fields.items();
  if (axes.size() != cta.size()) fields.refuse("does not have three numbers");
  for (size_t axis = 0; axis < cta.size(); ++axis) cta[axis] = axes[axis].number<uint32_t>();
  return cta;
}

analysis::Evidence evidence_from(const Fields& fields, size_t sides) {
  analysis::Evidence evidence;
  for (const Fields& lines : fields.items_of("listings")) {
    analysis::Listing& listing = evidence.listings.emplace_back();
    for (const Fields& line : few_items(lines))
      listing.push_back({line["pc"].number<uint32_t>(), line["sass"].text()});
  }
  if (fields.has("timeline")) evidence.timeline = timeline_from(fields["timeline"], sides);
  if (fields.has("wait_graph")) evidence.wait_graph = graph_from(fields["wait_graph"]);
  if (fields.has("warp_map")) evidence.warp_map = map_from(fields["warp_map"]);
  return evidence;
}

}  // namespace warplens::report
