// The source and the SASS of a finding's sides.

const data = JSON.parse(document.getElementById("data").textContent);
const sources = new Map(data.sources.map(({ file, lines }) => [file, new Map(lines)]));

const sourceLine = (frame) => sources.get(frame?.file)?.get(frame.line);

/** The innermost frame in the kernel's own file, since the innermost of all is often a header's. */
function ownFrame(place) {
  return place.frames.find((frame) => frame.file === place.frames.at(-1).file);
}

function placeText(place) {
  const frame = ownFrame(place);
  return frame ? `${frame.file.split("/").at(-1)}:${frame.line}` : `pc ${place.pc}`;
}

function placeTooltip(place) {
  return [sourceLine(ownFrame(place))?.trim(), `${place.pc}: ${place.sass}`].filter(Boolean).join("\n");
}

function codeTable(kind, rows) {
  const row = ({ label, text, isHere }) => make(isHere ? "tr.here" : "tr", make("th", label), make("td", text));
  return make(`div.code.${kind}`, { tabindex: 0 }, make("table", rows.map(row)));
}

function sourceExcerpt(frame) {
  if (sourceLine(frame) === undefined) {
    return make("p.faint", "This line could not be read where the report was written.");
  }
  const rows = [];
  for (let line = frame.line - data.source_reach; line <= frame.line + data.source_reach; ++line) {
    const text = sourceLine({ file: frame.file, line });
    if (text !== undefined) rows.push({ label: String(line), text, isHere: line === frame.line });
  }
  const indent = Math.min(...rows.map(({ text }) => text.search(/\S/)).filter((at) => at >= 0));
  return codeTable("source", rows.map((row) => ({ ...row, text: row.text.slice(indent) })));
}

function sourceOf(place) {
  const own = ownFrame(place);
  if (!own) return make("p.faint", "No line information. Compile with -lineinfo to see the source.");
  const name = (frame) => make("p.mono", `${frame.file}:${frame.line}`);
  const chain = place.frames.map((frame) => [name(frame), frame !== own && sourceExcerpt(frame)]);
  return [
    name(own),
    sourceExcerpt(own),
    chain.length > 1 &&
      make("details.stack", make("summary.faint", `Inlined: ${chain.length} frames, innermost first`), chain),
  ];
}

function sassOf(place, listing) {
  const lines = listing?.length ? listing : [place];
  return codeTable("sass", lines.map(({ pc, sass }) => ({ label: pc, text: sass, isHere: pc === place.pc })));
}

/** Only the first side of a hang is an execution, and imported findings name none. */
function whoText(finding, index) {
  const side = finding.sides[index];
  if (finding.kind === "racecheck" || !side.action || (finding.hang && index > 0)) return "";
  const warps = finding.hang?.warps.length ? finding.hang.warps : [side.warp];
  return listed(`CTA ${ctaText(side.cta)}`, members("warp", warps), warps.length === 1 && lanesText(side.lanes));
}

const sideNumber = (index) => make("span.number", String(index + 1));

function sidesSection(finding) {
  const side = (place, index) =>
    make("div.side.stack",
      make("h4", sideNumber(index), place.action || "at", " ", make("span.faint", whoText(finding, index))),
      sourceOf(place),
      sassOf(place, finding.evidence?.listings[index]));
  return section("#sides", "Source and SASS", "", make("div.sides", finding.sides.map(side)));
}

function placeLine(place) {
  const code = sourceLine(ownFrame(place))?.trim() || place.sass;
  return make("span", { title: placeTooltip(place) }, placeText(place), " ", make("code.faint", code));
}
