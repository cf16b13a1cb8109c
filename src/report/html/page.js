// The page from top to bottom: the verdict, what it does not cover, the findings, and additions.

const kOutcomes = new Map([
  ["failed", ["error", "\u2716"]],
  ["qualified", ["warning", "\u25b2"]],
  ["clean", ["clean", "\u2714"]],
]);

function verdictBanner() {
  const [tone, symbol] = kOutcomes.get(data.outcome);
  return make(`header#verdict.panel.banner.${tone}`,
    make("div.row",
      make("h1", make("span", { "aria-hidden": true }, symbol, " "), capitalised(data.verdict)),
      make("span.faint", "warplens")),
    data.report.command && make("p#command.mono", "$ ", data.report.command),
    data.report.reproduction?.reproduced && data.report.findings.length > 0 &&
      make("p", "It can be made to go wrong. The command is ", jumpTo("reproduction", "below"), "."));
}

/** Leaves the address, which names the finding, as it is. */
function jumpTo(id, text) {
  const link = make("a", { href: `#${id}` }, text);
  link.addEventListener("click", (event) => {
    event.preventDefault();
    document.getElementById(id).scrollIntoView();
  });
  return link;
}

function omissions({ unchecked, skipped, suppressed }) {
  const launches = (count) => counted(count, "launch", "es");
  const list = (selector, title, hint, items) => items.length > 0 &&
    make(`section${selector}.panel.banner`, make("h2", title, " ", make("span.faint", hint)),
      make("ul.long", items.map((item) => make("li", item))));
  return [
    list("#unchecked.warning", "Not checked", "No finding there does not mean clean.",
      unchecked.map(({ kernel, reason, count }) =>
        kernel ? [`${launches(count)} of `, make("code", kernel), `: ${reason}`] : reason)),
    list("#skipped.info", "Skipped on request", "", skipped.map(({ reason, count }) => `${reason} (${launches(count)})`)),
    list("#suppressed.info", "Suppressed", "", suppressed.map(({ file, line, rule, findings }) =>
      [`${findings === 0 ? "Nothing" : counted(findings, "finding")} by ${file}:${line}: `, make("code", rule)])),
  ];
}

function copyable(text) {
  const code = make("pre#replay", text);
  const button = make("button#copy", "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      // The clipboard is closed to pages that come over plain HTTP.
      button.textContent = "Selected: now copy it";
    }
  });
  return make("div.row", code, button);
}

function reproductionSection(attempt) {
  const rate = (when, runs) => runs && make("li", `${when}: ${runs.failures} of ${counted(runs.trials, "run")} went wrong`);
  return make("section#reproduction.panel.stack",
    make("h2", attempt.reproduced ? "Reproduced" : "Not reproduced", " ", make("span.faint", attempt.method && `by warplens ${attempt.method}`)),
    make("ul",
      attempt.delay && make("li", `Delay: ${attempt.delay}`),
      attempt.points.map((place) => make("li", "At ", placeLine(place))),
      rate("With the delay", attempt.with_delay),
      rate("Without it", attempt.without_delay)),
    attempt.note && make("p", attempt.note),
    attempt.replay_command && [make("p", "To replay it:"), copyable(attempt.replay_command)]);
}

function opinionSection({ model, text, warnings, failure }) {
  return make("section#opinion.panel.stack",
    make("h2", "A language model's opinion ", make("span.faint", model)),
    make("p.faint", "It may be wrong. The verdict and the findings above do not depend on it."),
    warnings.map((warning) => make("p", make("span.badge.warning", "\u25b2 caution"), " ", warning)),
    failure && make("p", `There is none: ${failure}`),
    text && make("pre", text));
}

const browser = data.report.findings.length > 0 && new FindingsBrowser(data.report.findings);
document.title = `warplens: ${data.verdict}`;
fill(document.body, {}, [
  verdictBanner(),
  omissions(data.report),
  browser.element,
  data.report.observations &&
    make("section#observations.panel.stack", make("h2", "Where the warps stood"), make("pre.long", data.report.observations)),
  data.report.reproduction && reproductionSection(data.report.reproduction),
  data.report.model_opinion && opinionSection(data.report.model_opinion),
]);
if (browser) browser.followAddress();
