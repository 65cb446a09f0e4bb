import { badge, barList, checkbox, csvLink, empty, fill, fmt, h, linkTo, noRequests, note, panel, prose, remember, saving, table } from "../kit/index.js";
import { aboutStep } from "../kit/vocabulary.js";
import { gateList } from "../parts/gates.js";

const TONES = { earning: "good", underwater: "bad", failing: "bad", costly_inert: "warning", structural: "info" };

// One step's filter takes the place of another's.
const requests = ({ scope }, filter) => linkTo("requests", { component: "", acted: "", gate: "", ...scope, ...filter });
const requestsOf = (step) => requests(step, { [step.acted ? "acted" : "component"]: step.component });

const ifCalled = (format) => (value, step) => (step.llm_calls ? format(value) : "");

const columnsOf = (more) => [
  { label: "Step", key: "component", cell: (step) => [step.component, h("small", step.kind)] },
  { label: "Verdict", cell: (step) => badge(step.verdict_label, TONES[step.verdict]) },
  { label: "Saved", key: "saved_usd", format: fmt.usd },
  { label: "LLM cost", key: "llm_cost_usd", format: ifCalled(fmt.usd), hint: "Blank for a step that calls no model" },
  { label: "Net", key: "net_usd", format: saving },
  { label: "Unique", key: "saved_unique", format: fmt.compact, hint: "Tokens removed, each counted once" },
  { label: "Act rate", key: "act_rate", format: (rate) => fmt.percent(100 * rate), hint: "Of the requests it ran on" },
  ...(more ? [
    { label: "Runs", key: "runs", format: fmt.count },
    { label: "Acted", key: "acted", format: fmt.count },
    { label: "Gross", key: "saved_gross", format: fmt.compact, hint: "Tokens removed, recounted on each later turn" },
    { label: "Re-earned", key: "overcount_ratio", format: (ratio, step) => (step.saved_unique ? fmt.times(ratio) : ""), hint: "Gross ÷ unique" },
    { label: "Reverted", key: "reverted", format: fmt.count },
    { label: "Discarded", key: "discarded", format: fmt.count, hint: "Edits that were made but not sent" },
    { label: "Errors", key: "errors", format: fmt.count },
    { label: "LLM calls", key: "llm_calls", format: ifCalled(fmt.count) },
    { label: "Total time", key: "duration_ms_total", format: fmt.duration },
  ] : []),
  { label: "Mean time", key: "duration_ms_avg", format: fmt.duration },
];

function stepTable(view, rows) {
  const holder = h("div");
  const draw = (more) => fill(holder, table({
    label: "Preset steps",
    rows,
    columns: columnsOf(more),
    href: requestsOf,
    sort: { key: view.params.sort ?? "saved_unique", dir: view.params.dir, onChange: ({ key, dir }) => remember({ sort: key, dir: dir === "asc" && dir }) },
  }));
  function toggle(more) {
    remember({ columns: more && "all" });
    draw(more);
  }
  const more = view.params.columns === "all";
  const actions = [checkbox("More columns", more, toggle), csvLink(view, "components")];
  return panel({ title: "Each step", summary: "Choose one to list the requests that it changed or, if none, those it ran on.", actions }, draw(more),
    note("A step that is not listed never ran. Markers, recoveries and forced cache rewrites are shared costs: the Overview takes them off, and this table does not."));
}

const observedTable = (rows) => panel({ title: "Observed only", summary: "What each step would have done in observe mode. None of this was saved." }, table({
  label: "Observed steps",
  rows,
  sort: { key: "saved_unique" },
  columns: [
    { label: "Step", key: "component" },
    { label: "Runs", key: "runs", format: fmt.count },
    { label: "Would remove", key: "saved_unique", format: fmt.compact, hint: "Tokens, each counted once" },
    { label: "Would save", key: "saved_usd", format: fmt.usd },
  ],
}));

function explained(step) {
  const { summary, loses } = aboutStep(step.component);
  const acted = step.scope.mode === "observe" ? "It would have acted on" : "It acted on";
  return h("li",
    h("div", h("h3", step.component), h("p.muted", prose(summary), loses && ` May lose: ${loses[0].toLowerCase()}${loses.slice(1).replace(/\.?$/, ".")}`)),
    h("div",
      step.runs > 0 && h("p", step.acted ? h("a", { href: requestsOf(step) }, h("strong", `${acted} ${fmt.count(step.acted)} of ${fmt.plural(step.runs, "request")}`)) : `${acted} none of ${fmt.plural(step.runs, "request")}`),
      gateList(step, (gate) => requests(step, { gate: `${step.component}:${gate}` }))));
}

const explanations = (title, rows) => panel({ title, summary: "Choose a reason to list its requests. One request can count several times, once for each output." },
  h("ul.steps", rows.map(explained)));

export default async function components(view) {
  const found = await view.get("components");
  // Observed runs are counted apart, so their requests are listed apart.
  const steps = found.components.map((step) => ({ ...step, scope: found.potential.length > 0 && { mode: "sync" } }));
  const potential = found.potential.map((step) => ({ ...step, scope: { mode: "observe" } }));
  if (!steps.length && !potential.length) {
    const { requests } = await view.totals();
    return requests ? empty("No step ran on these requests", "Their preset was ", h("code", "off"), ", or they were bypassed or imported.") : noRequests(view);
  }
  const earners = steps.filter((step) => step.saved_unique > 0);
  return [
    steps.length > 0 && stepTable(view, steps),
    steps.length > 0 && explanations("What each step does, and why it held back", steps),
    earners.length > 0 && panel({ title: "Tokens removed by each step", summary: "Each reduction is counted once." },
      barList(earners.map((step) => ({ label: step.component, value: step.saved_unique, text: fmt.count(step.saved_unique) })))),
    potential.length > 0 && [observedTable(potential), explanations("Why each observed step would have held back", potential)],
  ];
}
