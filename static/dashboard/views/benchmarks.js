import { armsTable, leadingFigure } from "../benchmarks/arms.js";
import { scatter } from "../benchmarks/scatter.js";
import { pairedTasks } from "../benchmarks/tasks.js";
import { change, columns, copyable, empty, fmt, get, h, load, note, notice, panel, part, select } from "../kit/index.js";

const skippedNotice = (causes) => causes.map((cause) => notice("warning", h("strong", "Skipped. "), h("span.path", cause)));

function noRuns(rescan) {
  const state = empty("No benchmark runs yet", "Ingest a harness's results, or name their folder in ", h("code", "--dashboard-bench-dirs"), ". A replay of your own history makes a run too.");
  state.append(copyable("context-guru replay --out my-history && context-guru ingest_bench my-history"), rescan);
  return state;
}

function ownModelCalls({ summary }) {
  const spent = (Array.isArray(summary?.configs) ? summary.configs : []).filter((config) => config?.cg_llm_cost > 0);
  return spent.length > 0 && note(`Not in these costs: the proxy's own model calls, ${fmt.list(spent.map((config) => `${fmt.usd(config.cg_llm_cost)} under ${config.config}`))}.`);
}

function drawRun(view, run, controls) {
  const about = `Dataset ${run.dataset ?? "unknown"}, model ${run.model ?? "unknown"}, written ${fmt.dateTime(run.ts)}`;
  const tasks = get(`benchmarks/${run.id}/tasks`, {}, view.signal).then((found) => found.tasks);
  return [
    h(".row.spread", h("div", h("h2.path", run.name), h("p.muted", about)), controls),
    run.cost_only && notice("info", h("strong", "This run shows cost only. "), "It has no rewards, so it cannot say whether the agent would still have solved its tasks."),
    !run.arms.length ? empty("This run has no rows") : [
      columns(leadingFigure(run), !run.cost_only && scatter(run)),
      panel({ title: "Arms" }, armsTable(run), ownModelCalls(run)),
      load(view, async () => pairedTasks(view, run, await tasks)),
    ],
  ];
}

export default function benchmarks(view) {
  let refresh;
  const page = part(view, async () => {
    const { runs, skipped = [] } = await get("benchmarks", { refresh }, view.signal);
    const rescan = h("button.small", { type: "button", onclick: () => { refresh = 1; page.draw(); } }, "Scan folders again");
    const run = runs.find((each) => each.name === view.params.benchmark) ?? runs[0];
    if (!run) return [skippedNotice(skipped), noRuns(rescan)];
    const choice = runs.length > 1 && select("Run", runs.map(({ name }) => [name, name]), run.name, (name) => change({ benchmark: name }));
    return [skippedNotice([...new Set([...skipped, ...run.skipped])]), drawRun(view, run, h(".row", choice, rescan))];
  });
  return page.element;
}
