// A hang: who waits for what, and what every running warp is doing.

const kBehindAnother = "behind-another-wait";
const kCauses = new Map([
  ["missing-arrivals", "Too few arrive"],
  ["missing-bytes", "The expected bytes never come"],
  ["wrong-phase", "The wait is for the wrong phase"],
  ["barrier-count", "Too few threads join the barrier"],
  ["skipped-cluster-barrier", "Some warps skip the barrier"],
  ["flag-never-set", "Nobody sets the flag"],
  ["circular-wait", "Part of a circle of waits"],
  ["missing-lanes", "Some lanes never come"],
  ["unknown", "The cause is not known"],
]);

const kShortOfWarps = new Set(["missing-arrivals", "missing-bytes", "barrier-count"]);

function waitGraphSection({ waits, waiters, omitted_waiters: omitted }) {
  const showsCta = new Set(waiters.map(({ cta }) => ctaText(cta))).size > 1;
  const nameOf = ({ warps, cta }) => members("warp", warps) + (showsCta ? ` of CTA ${ctaText(cta)}` : "");
  const names = (indexes) => indexes.map((index) => nameOf(waiters[index])).join(" and ");

  const waiterBoxes = waiters.map((group, index) =>
    onGrid(make("div.box.waiters", make("b", capitalised(nameOf(group))), make("div", placeLine(group.place))), index + 1, 0));
  const waitBoxes = waits.map((wait, index) => {
    const isRoot = wait.cause !== kBehindAnother;
    const notes = [
      ...wait.notes,
      wait.awaited.length > 0 && `could be ended by ${names(wait.awaited)}, blocked too`,
      wait.unable.length > 0 && `needs ${names(wait.unable)}, which will not come`,
      kShortOfWarps.has(wait.cause) && wait.awaited.length + omitted === 0 && "no warp that is left can end it",
    ];
    const box = make(isRoot ? "div.box.wait.root" : "div.box.wait",
      make("b", isRoot ? `Cause: ${kCauses.get(wait.cause) ?? wait.cause}` : "Stuck behind another wait"),
      make("div", wait.object.replace(/^(on|for) /, "")),
      notes.filter(Boolean).map((note) => make("div.faint", capitalised(note))));
    const rows = waiters.filter((group) => group.wait === index).length;
    return onGrid(box, waiters.findIndex((group) => group.wait === index) + 1, 1, Math.max(rows, 1));
  });

  function drawArrows() {
    const [lefts, rights] = [waiterBoxes.map(boundsOf), waitBoxes.map(boundsOf)];
    // Apart from the arrows that lead the other way.
    const back = (style, from) => (group) => {
      const to = lefts[group];
      const shift = to.y > from.y ? 14 : -14;
      return arrow(style, [[from.left, from.y + shift], [to.right, to.y - shift]]);
    };
    return [
      waiters.map(({ wait }, index) =>
        arrow("plain", [[lefts[index].right, lefts[index].y], [rights[wait].left, rights[wait].y]])),
      waits.flatMap((wait, index) => wait.awaited.map(back("lacks", rights[index]))),
      waits.flatMap((wait, index) => wait.unable.map(back("never", rights[index]))),
    ];
  }

  const headings = [onGrid(make("div.faint", "Blocked warps"), 0, 0), onGrid(make("div.faint", "What they wait on"), 0, 1)];
  const where = showsCta || waiters.length === 0 ? "In one cluster." : `In CTA ${ctaText(waiters[0].cta)}.`;
  return section("#wait-graph", "Who waits for whom", where,
    make("div.scroll", diagram(".wait-graph", [headings, waiterBoxes, waitBoxes], drawArrows)),
    legend(
      ["plain", "waits on"],
      waits.some((wait) => wait.awaited.length > 0) && ["lacks", "could be ended by"],
      waits.some((wait) => wait.unable.length > 0) && ["never", "needs a warp that will not come"]),
    omitted > 0 && make("p.faint", `Not drawn: ${counted(omitted, "more group")} of blocked warps.`));
}

const kStates = new Map([
  ["exited", ["\u2013", "info", "has exited"]],
  ["progressing", ["\u25b6", "clean", "is getting further"]],
  ["looping", ["\u21bb", "warning", "goes round one loop"]],
  ["blocked", ["\u25a0", "warning", "is blocked"]],
  ["unknown", ["?", "info", "is in a state that is not known"]],
]);

function gridSummary({ grid_ctas: all, running_ctas: running, finished_ctas: finished }) {
  const rest = all - running - (finished ?? 0);
  return `Of ${counted(all, "CTA")}: ` + listed(
    `${running.toLocaleString("en")} on the GPU`,
    finished > 0 && `${finished.toLocaleString("en")} exited`,
    rest > 0 && `${rest.toLocaleString("en")} ${finished === null ? "exited or not started" : "not started"}`) + ".";
}

function warpMapSection(finding) {
  const map = finding.evidence.warp_map;
  const [own] = finding.sides;
  const key = new Map();
  function cell(state) {
    const place = map.places[state.place];
    let [symbol, tone, meaning] = kStates.get(state.status) ?? kStates.get("unknown");
    if (place) {
      const isOwn = place.pc === own?.pc && place.sass === own.sass;
      symbol = state.place < 26 ? String.fromCharCode(65 + state.place) : String(state.place + 1);
      tone = isOwn ? "error" : "warning";
      meaning = [isOwn ? "is blocked at this finding's wait, " : "is blocked at ", placeLine(place)];
    }
    key.set(symbol, make("p", make(`span.state.${tone}`, symbol), " ", meaning));
    const title = listed(state.status, place && placeText(place), state.threads && lanesText(state.threads));
    return make(`span.state.${tone}`, { title }, symbol);
  }

  const warps = [...Array(map.warps_per_cta).keys()];
  const rows = map.groups.map(({ count, ctas, states }) => {
    const more = count > ctas.length ? ` and ${(count - ctas.length).toLocaleString("en")} more` : "";
    return make("tr",
      make("th", { scope: "row" }, count === 1 ? "CTA " : "CTAs ", ctas.map(ctaText).join(" "), more),
      warps.map((warp) => {
        const parts = states.filter((state) => state.warp === warp);
        return make("td", (parts.length > 0 ? parts : [{ status: "exited" }]).map(cell));
      }));
  });
  const omitted = map.running_ctas - map.groups.reduce((sum, group) => sum + group.count, 0);
  const heading = make("tr", make("th", { scope: "row" }, make("span.faint", "Warp")),
    warps.map((warp) => make("th", { scope: "col" }, String(warp))));
  return section("#warp-map", "Warps by CTA", gridSummary(map),
    make("div.scroll", make("table.map", heading, rows)),
    omitted > 0 && make("p.faint", `Not shown: ${counted(omitted, "CTA")} in rarer states.`),
    [...key.values()]);
}
