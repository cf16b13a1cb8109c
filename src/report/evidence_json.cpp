#include "report/evidence_json.h"

#include "report/json_parts.h"

namespace warplens::report {
namespace {

using analysis::Timeline;
using analysis::WaitGraph;
using analysis::WarpMap;

std::string number(uint64_t value) { return std::to_string(value); }

template <typename Numbers>
std::string numbers(const Numbers& values) {
  return fmt::format("[{}]", fmt::join(values, ","));
}

std::string frame_json(const analysis::SourceFrame& frame) {
  return fmt::format(R"({{"file":{},"line":{}}})", json_string(frame.file), frame.line);
}

std::string listing_json(const analysis::Listing& listing) {
  return array_of(listing, [](const analysis::ListedInstruction& line) {
    return fmt::format(R"({{"pc":{},"sass":{}}})", hex(line.pc), json_string(line.sass));
  });
}

std::string timeline_json(const Timeline& timeline) {
  const auto lane_json = [](const Timeline::Lane& lane) {
    return fmt::format(R"({{"cta":{},"warp":{},"operation":{}}})", numbers(lane.cta), lane.warp,
                       json_string(lane.operation));
  };
  const auto event_json = [](const Timeline::Event& event) {
    return fmt::format(R"({{"lane":{},"kind":{},"label":{},"side":{},"threads":{},"place":{}}})",
                       event.lane, json_string(event.kind), json_string(event.label),
                       or_null(event.side, number), hex(event.threads),
                       or_null(event.place, place_json));
  };
  const auto edge_json = [](const Timeline::Edge& edge) {
    return fmt::format(R"({{"from":{},"to":{},"kind":{},"label":{}}})", edge.from, edge.to,
                       json_string(edge.kind), json_string(edge.label));
  };
  return fmt::format(R"({{"lanes":{},"events":{},"edges":{}}})",
                     array_of(timeline.lanes, lane_json), array_of(timeline.events, event_json),
                     array_of(timeline.edges, edge_json));
}

std::string graph_json(const WaitGraph& graph) {
  const auto wait_json = [](const WaitGraph::Wait& wait) {
    return fmt::format(R"({{"object":{},"cause":{},"notes":{},"awaited":{},"unable":{}}})",
                       json_string(wait.object), json_string(wait.cause), json_strings(wait.notes),
                       numbers(wait.awaited), numbers(wait.unable));
  };
  const auto waiters_json = [](const WaitGraph::Waiters& waiters) {
    return fmt::format(R"({{"wait":{},"cta":{},"warps":{},"place":{}}})", waiters.wait,
                       numbers(waiters.cta), numbers(waiters.warps), place_json(waiters.place));
  };
  return fmt::format(R"({{"waits":{},"waiters":{},"omitted_waiters":{}}})",
                     array_of(graph.waits, wait_json), array_of(graph.waiters, waiters_json),
                     graph.omitted_waiters);
}

std::string map_json(const WarpMap& map) {
  const auto state_json = [](const WarpMap::State& state) {
    return fmt::format(R"({{"warp":{},"threads":{},"status":{},"place":{}}})", state.warp,
                       hex(state.threads), json_string(state.status), or_null(state.place, number));
  };
  const auto group_json = [&](const WarpMap::Group& group) {
    return fmt::format(R"({{"count":{},"ctas":{},"states":{}}})", group.count,
                       array_of(group.ctas, numbers<analysis::CtaIndex>),
                       array_of(group.states, state_json));
  };
  return fmt::format(R"({{"warps_per_cta":{},"grid_ctas":{},"running_ctas":{},"finished_ctas":{},)"
                     R"("places":{},"groups":{}}})",
                     map.warps_per_cta, map.grid_ctas, map.running_ctas,
                     or_null(map.finished_ctas, number), array_of(map.places, place_json),
                     array_of(map.groups, group_json));
}

}  // namespace

std::string place_keys(const analysis::CodePlace& place) {
  return fmt::format(R"("function":{},"pc":{},"sass":{},"frames":{})", json_string(place.function),
                     hex(place.pc), json_string(place.sass), array_of(place.frames, frame_json));
}

std::string place_json(const analysis::CodePlace& place) {
  return fmt::format("{{{}}}", place_keys(place));
}

std::string evidence_json(const analysis::Evidence& evidence) {
  return fmt::format(
      R"({{"listings":{},"timeline":{},"wait_graph":{},"warp_map":{}}})",
      array_of(evidence.listings, listing_json), or_null(evidence.timeline, timeline_json),
      or_null(evidence.wait_graph, graph_json), or_null(evidence.warp_map, map_json));
}

}  // namespace warplens::report
