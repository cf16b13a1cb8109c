// A race as a sequence diagram: a column for each lane, and order running down.

const isLevel = (edge) => edge.kind === "barrier" || edge.kind === "issue";

/** Operations stand between the warps, next to the one that started them. */
function columnsOf(lanes) {
  const order = [...lanes.keys()];
  const second = lanes.findIndex((lane, index) => index > 0 && !lane.operation);
  if (second > 0) order.push(...order.splice(second, 1));
  return lanes.map((_, index) => order.indexOf(index));
}

/** The highest row for each event, below all that comes before it. */
function rowsOf({ events, edges }) {
  const rules = [];
  const previous = new Map();
  events.forEach(({ lane }, index) => {
    if (previous.has(lane)) rules.push([previous.get(lane), index, 1]);
    previous.set(lane, index);
  });
  for (const edge of edges) {
    const { from, to } = edge;
    if (isLevel(edge)) rules.push([from, to, 0], [to, from, 0]);
    else if (edge.kind !== "missing") rules.push([from, to, 1]);
    else if (events[from].side < events[to].side) rules.push([from, to, 1]);
    else rules.push([to, from, 1]);
  }
  const rows = events.map(() => 0);
  for (let pass = 0; pass < events.length; ++pass) {
    for (const [from, to, gap] of rules) rows[to] = Math.max(rows[to], rows[from] + gap);
  }
  const used = [...new Set(rows)].sort((a, b) => a - b);
  return rows.map((row) => used.indexOf(row));
}

function laneHeading(lane, showsCta) {
  const warp = `warp ${lane.warp}${showsCta ? ` of CTA ${ctaText(lane.cta)}` : ""}`;
  return lane.operation
    ? make("div.lane", make("b", lane.operation), make("div.faint", `asynchronous, from ${warp}`))
    : make("div.lane", make("b", `Warp ${lane.warp}`), make("div.faint", `CTA ${ctaText(lane.cta)}`));
}

function eventBox({ kind, label, side, threads, place }) {
  if (!place) return make("div.box.gap", `\u22ee ${label}`);
  const where = listed(placeText(place), threads !== "0xffffffff" && lanesText(threads));
  const title = { title: placeTooltip(place) };
  if (side === null) return make("div.box", title, label, " ", make("span.where.faint", where));
  const code = sourceLine(ownFrame(place))?.trim() || place.sass;
  return make(kind === "access" ? "div.box.access" : "div.box", title,
    sideNumber(side), make("b", label), " ", make("span.where.faint", where), make("div.mono", code));
}

/** From the side of one box to the side of another, or round the right if they share a column. */
function pointsBetween(from, to) {
  const kReach = 14;
  if (to.left > from.right) {
    return [[from.right, from.y], [to.left - 2 * kReach, from.y], [to.left - kReach, to.y], [to.left, to.y]];
  }
  if (to.right < from.left) {
    return [[from.left, from.y], [to.right + 2 * kReach, from.y], [to.right + kReach, to.y], [to.right, to.y]];
  }
  return [[from.x, from.bottom], [to.x, to.top]];
}

/** Through the box that says what is missing. It leaves `above` sideways if a box is in the way. */
function missingArrows(above, gap, below, isDirect, isDownwards) {
  const [edge, gutter] = above.x <= gap.x ? [gap.left, gap.left - 10] : [gap.right, gap.right + 10];
  const upper = isDirect ? [[above.x, above.bottom], [above.x, gap.top]] : [[edge, above.y], [gutter, above.y], [gutter, gap.y], [edge, gap.y]];
  const lower = [[below.x, gap.bottom], [below.x, below.top]];
  return isDownwards ? [arrow("lacks", upper, 0), arrow("lacks", lower)]
                     : [arrow("lacks", upper.reverse()), arrow("lacks", lower, 0)];
}

function timelineSection(finding) {
  const timeline = finding.evidence.timeline;
  const { lanes, events, edges } = timeline;
  const columns = columnsOf(lanes);
  const columnOf = (event) => columns[events[event].lane];
  let rows = rowsOf(timeline);

  const missing = edges.find((edge) => edge.kind === "missing");
  const [above, below] = missing ? [missing.from, missing.to].sort((a, b) => rows[a] - rows[b]) : [];
  let gapBox = null;
  if (missing) {
    const gapRow = rows[below];
    rows = rows.map((row) => (row >= gapRow ? row + 1 : row));
    const word = finding.severity === "info" ? "Absent, though harmless here: " : "Missing: ";
    gapBox = onGrid(make("div.box.missing", make("b", word), missing.label), gapRow + 1,
      Math.min(columnOf(above), columnOf(below)), 1, Math.abs(columnOf(above) - columnOf(below)) + 1);
  }

  const showsCta = new Set(lanes.map((lane) => ctaText(lane.cta))).size > 1;
  const headings = lanes.map((lane, index) => onGrid(laneHeading(lane, showsCta), 0, columns[index]));
  const boxes = events.map((event, index) => onGrid(eventBox(event), rows[index] + 1, columnOf(index)));
  const at = (event) => boundsOf(boxes[event]);

  function drawArrows(grid) {
    const lifelines = headings.map(boundsOf).map(({ x, bottom }) => arrow("life", [[x, bottom], [x, grid.offsetHeight]], 0));
    const durations = edges.filter((edge) => edge.kind === "issue").map(({ to }) => {
      const ends = edges.filter((edge) => edge.kind === "completion" && edge.from === to).map((edge) => at(edge.to).y);
      return arrow("running", [[at(to).x, at(to).bottom], [at(to).x, Math.min(grid.offsetHeight, ...ends)]], 0);
    });
    const orders = edges.filter((edge) => edge.kind !== "missing").map(({ from, to, kind }) => {
      const start = kind === "completion" ? { left: at(from).x, right: at(from).x, y: at(to).y } : at(from);
      return arrow(kind === "issue" ? "plain" : "orders", pointsBetween(start, at(to)), kind === "barrier" ? 2 : 1);
    });
    if (!missing) return [lifelines, durations, orders];
    const isDirect = !events.some(({ lane }, index) =>
      lane === events[above].lane && rows[index] > rows[above] && rows[index] < rows[below]);
    const lacks = missingArrows(at(above), boundsOf(gapBox), at(below), isDirect, above === missing.from);
    return [lifelines, durations, orders, lacks];
  }

  const grid = diagram(".timeline", [headings, boxes, gapBox], drawArrows);
  grid.style.gridTemplateColumns = `repeat(${lanes.length}, minmax(90px, 420px))`;
  const has = (...kinds) => edges.some((edge) => kinds.includes(edge.kind));
  return section("#timeline", "Timeline", "Read down, to where the race was found. Between columns, only arrows mean order.",
    make("div.scroll", grid),
    legend(
      has("barrier", "signal", "completion") && ["orders", "order that exists"],
      missing && ["lacks", "order that is missing"],
      has("issue") && ["plain", "starts"],
      has("issue") && ["running", "may still be running"]));
}
