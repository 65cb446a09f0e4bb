// The only figures on the page that are not a model's: treated sessions against sessions that were left alone.

import { change, copyable, disclosure, fmt, h, linkTo, live, note, notice, panel, select, table, viewer } from "../kit/index.js";
import { intervalScale, rate, signed, toneOfChange } from "../parts/intervals.js";

const TONES = { cheaper: "good", dearer: "bad" };
const FIGURES = [
  ["Sessions", "sessions", fmt.count],
  ["Cost per session", "cost_per_session_usd", fmt.usd],
  ["Cost per prompt", "cost_per_prompt_usd", fmt.usd],
  ["Requests per prompt", "requests_per_prompt", (value) => fmt.times(value).replace("×", "")],
  ["Tool error rate", "tool_error_rate", rate],
  ["Recoveries", "recoveries", fmt.count],
];

function invitation() {
  return disclosure({ title: "Measure the saving", summary: "The figures above are estimates. A holdout tests them on your own traffic" }, () =>
    panel({ title: "Start a holdout" },
      h("p", "A share of new sessions, chosen at random, goes through untouched. Comparing their bills with the rest shows what no estimate can: whether the agent takes more steps. Those sessions save nothing, and an answer takes some hundreds of sessions."),
      viewer.hosted ? h("p", viewer.tenant.locks.holdout ?? ["Set a holdout share in ", h("a", { href: linkTo("settings") }, "Settings"), "."]) : copyable("context-guru-proxy --dashboard --holdout 0.5")));
}

function difference({ difference: found, estimated_pct: estimate }) {
  if (!found) return note("There are not yet enough sessions in both arms to put limits on the difference.");
  const { pct, low_pct: low, high_pct: high } = found;
  const color = toneOfChange(found) ?? "muted";
  const draw = intervalScale([low, high, estimate, -5, 5], (value) => signed(value).replace(/[.,]0%/, "%"));
  return h(".stack.tight",
    draw({ value: pct, low, high, color, mark: estimate }),
    h("ul.legend",
      h("li", h("span.swatch.round", { style: { "--color": `var(--series-${color})` } }), h("span", "Cost per session ", h("b", signed(pct)), ` (95% interval ${signed(low)} to ${signed(high)})`)),
      estimate !== null && h("li", h("span.swatch.mark"), h("span", "Per-request estimate ", h("b", signed(estimate))))));
}

function disagreement({ verdict, difference: found, estimated_pct: estimate }) {
  if (verdict === "too_early" || estimate === null) return null;
  if (estimate > found.high_pct) return notice("info", "Sessions save more than the per-request estimate says.");
  return estimate < found.low_pct && notice("warning", "The per-request estimate is too hopeful. It takes the agent's steps as given, so compare requests per prompt and tool errors.");
}

function arms([control, treatment]) {
  const rows = FIGURES.map(([label, key, format]) => ({ label, control: format(control[key]), treatment: format(treatment[key]) }));
  const columns = [
    { label: "Figure", key: "label" },
    { label: "Left alone", key: "control", numeric: true },
    { label: "Treated", key: "treatment", numeric: true },
  ];
  return table({ label: "The two arms", columns, rows });
}

function caveats(view, report) {
  const total = (key) => report.arms[0][key] + report.arms[1][key];
  const gaps = [total("unpriced_sessions") > 0 && fmt.plural(total("unpriced_sessions"), "session"), total("unpriced_calls") > 0 && fmt.plural(total("unpriced_calls"), "call")].filter(Boolean);
  return h(".stack.tight.caveats",
    gaps.length > 0 && note(h("strong", "Partial. "), `Left out for want of a price: ${fmt.list(gaps)}.`),
    report.leaves_out_window && note(h("strong", "Without earlier compaction. "), "Some sessions that were left alone had the smaller window too, so this does not measure it. Only ", h("code", "context-guru run"), " can hold it out."),
    note("Costs include sub-agents, pings and our own model calls. The difference allows for project, agent and model, and its interval holds however often you look.",
      view.isNarrowed && " The filters and the time range do not apply here."));
}

export default function holdout(view) {
  return live(view, async () => {
    const report = await view.get("holdout", { experiment: view.params.experiment });
    const { experiment, experiments } = report;
    if (!experiment) return (await view.totals()).requests > 0 && invitation();
    const name = (each) => `${each.preset}, ${rate(each.holdout).replace(/[.,]0%/, "%")} left alone, since ${fmt.day(each.first_ts)}`;
    const choice = experiments.length > 1 && select("Experiment", experiments.map((each) => [each.id, `${each.preset}, ${fmt.dateTime(each.first_ts)}`]), experiment.id, (id) => change({ experiment: id }));
    return panel({ title: "What the holdout measured", summary: `Preset ${name(experiment)}`, actions: choice },
      h(".holdout",
        h(".stack", h("p.verdict", { class: TONES[report.verdict] }, report.sentence), difference(report), disagreement(report)),
        arms(report.arms)),
      caveats(view, report));
  });
}
