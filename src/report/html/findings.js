// The list of findings, and the one that the address names, as in #finding-3.

const kRowsInPage = 200;
const kSeverities = new Map([["error", "\u2716 error"], ["warning", "\u25b2 warning"], ["info", "\u25cf info"]]);

const severityBadge = ({ severity }) => make(`span.badge.${severity}`, kSeverities.get(severity));
const titleOf = (finding) => (finding.hang ? `hang (${finding.hang.cause})` : finding.kind);

function factsSection({ overlap, last_ordered_by: ordered, tensor_memory: lifetime, count, launch_id: launch, kind }) {
  const facts = [
    overlap && `Overlap: ${counted(overlap.bytes, overlap.space === "tensor" ? "column" : "byte")} ` +
      `of ${overlap.space} memory at ${overlap.address}`,
    ordered && ["Last ordered by ", placeLine(ordered)],
    lifetime && `Freed at pc ${lifetime.dealloc_pc}; read at pc ${lifetime.ldtm_pcs.join(", ")}`,
    lifetime?.guard_barrier_offset && `Guarded by the mbarrier at offset ${lifetime.guard_barrier_offset}`,
    `Seen ${counted(count, "time")}${kind === "racecheck" ? "" : `; this is from launch ${launch}`}`,
  ];
  return section("#facts", "Details", "", make("ul", facts.filter(Boolean).map((fact) => make("li", fact))));
}

function detailOf(finding) {
  const { timeline, wait_graph: graph, warp_map: map } = finding.evidence ?? {};
  return [
    make("div.stack",
      make("h2", severityBadge(finding), " ", titleOf(finding)),
      make("p.kernel", make("span.faint", "Kernel "), make("code#kernel", finding.kernel)),
      make("p#message", capitalised(finding.message)),
      finding.advice && make("p#advice", make("b", "Advice: "), finding.advice)),
    timeline && timelineSection(finding),
    graph && waitGraphSection(graph),
    map && warpMapSection(finding),
    finding.sides.length > 0 && sidesSection(finding),
    factsSection(finding),
  ].filter(Boolean);
}

class FindingsBrowser {
  constructor(findings) {
    this.findings = findings;
    this.matches = [...findings.keys()];
    this.chosen = null;
    this.page = 0;
    this.filter = make("input#filter", { type: "search", placeholder: "Filter", "aria-label": "Filter findings" });
    this.severity = make("select#severity", { "aria-label": "Severity" },
      make("option", { value: "" }, "all"), [...kSeverities.keys()].map((name) => make("option", name)));
    this.list = make("div#list");
    this.tally = make("span#tally.faint", { role: "status" });
    this.back = make("button#previous-page", { "aria-label": "Previous page" }, "\u2190");
    this.forth = make("button#next-page", { "aria-label": "Next page" }, "\u2192");
    this.detail = make("article#detail.panel");
    this.element = findings.length === 1 ? make("main.single", this.detail) : make("main",
      make("nav.panel", { "aria-label": "Findings" },
        make("div.row", this.filter, this.severity), this.list, make("div.row", this.back, this.tally, this.forth),
        make("p.faint", "j next \u00b7 k previous \u00b7 / filter")),
      this.detail);

    this.filter.addEventListener("input", () => this.applyFilter());
    this.severity.addEventListener("change", () => this.applyFilter());
    this.back.addEventListener("click", () => this.showPage(this.page - 1));
    this.forth.addEventListener("click", () => this.showPage(this.page + 1));
    addEventListener("hashchange", () => this.followAddress());
    addEventListener("keydown", (event) => this.onKey(event));
  }

  followAddress() {
    const named = Number(/^#finding-(\d+)$/.exec(location.hash)?.[1]) - 1;
    const index = named in this.findings ? named : 0;
    if (!this.matches.includes(index)) {
      this.filter.value = this.severity.value = "";
      this.matches = [...this.findings.keys()];
    }
    this.choose(index);
  }

  choose(index) {
    if (index !== this.chosen) {
      this.chosen = index;
      this.detail.replaceChildren(...detailOf(this.findings[index]));
      if (this.detail.getBoundingClientRect().top < 0) this.detail.scrollIntoView();
    }
    this.showPage(Math.floor(this.matches.indexOf(index) / kRowsInPage));
  }

  /** Without an entry in the history for each key that is pressed. */
  moveTo(index) {
    if (index === undefined) return;
    history.replaceState(null, "", `#finding-${index + 1}`);
    this.choose(index);
  }

  applyFilter() {
    this.texts ??= this.findings.map((finding) =>
      [titleOf(finding), finding.kernel, finding.message, ...finding.locations.map((at) => `${at.file}:${at.line} ${at.pc}`)]
        .join(" ").toLowerCase());
    const words = this.filter.value.toLowerCase().split(/\s+/);
    this.matches = [...this.findings.keys()].filter((index) =>
      ["", this.findings[index].severity].includes(this.severity.value) &&
      words.every((word) => this.texts[index].includes(word)));
    if (this.matches.length === 0) this.showPage(0);
    else this.moveTo(this.matches.includes(this.chosen) ? this.chosen : this.matches[0]);
  }

  rowOf(index) {
    const finding = this.findings[index];
    return make("a", { href: `#finding-${index + 1}`, ...(index === this.chosen && { "aria-current": true }) },
      make("div", severityBadge(finding), " ", titleOf(finding)),
      make("div.mono", finding.kernel),
      make("div.faint", finding.sides.map(placeText).join(" and ")));
  }

  showPage(page) {
    const hadFocus = this.list.contains(document.activeElement);
    const first = page * kRowsInPage;
    const shown = this.matches.slice(first, first + kRowsInPage);
    const top = page === this.page ? this.list.scrollTop : 0;
    this.page = page;
    this.list.replaceChildren(...shown.map((index) => this.rowOf(index)));
    this.list.scrollTop = top;

    const isPaged = this.matches.length > kRowsInPage;
    this.back.hidden = this.forth.hidden = !isPaged;
    this.back.disabled = page === 0;
    this.forth.disabled = first + shown.length >= this.matches.length;
    this.tally.textContent = (isPaged ? `${first + 1}-${first + shown.length} of ` : "") +
      counted(this.matches.length, ...(this.matches.length < this.findings.length ? ["match", "es"] : ["finding"]));

    const row = this.list.querySelector("[aria-current]");
    if (!row) return;
    const lowest = row.offsetTop + row.offsetHeight - this.list.clientHeight;
    this.list.scrollTop = Math.min(Math.max(top, lowest), row.offsetTop);
    if (hadFocus) row.focus({ preventScroll: true });
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target === this.severity) return;
    const isTyping = event.target === this.filter;
    const arrows = isTyping || this.list.contains(event.target) ? { ArrowDown: 1, ArrowUp: -1 } : {};
    const step = { ...arrows, ...(!isTyping && { j: 1, k: -1 }) }[event.key];
    if (step) this.moveTo(this.matches[this.matches.indexOf(this.chosen) + step]);
    else if (event.key === "/" && !isTyping) this.filter.focus();
    else if (event.key === "Enter" && isTyping) this.filter.blur();
    else return;
    event.preventDefault();
  }
}
