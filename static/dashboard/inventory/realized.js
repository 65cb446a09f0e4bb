// What removals have saved on requests that were really sent.

import { badge, clipped, fmt, h, note, notice, panel, saving, table, tile, tiles } from "../kit/index.js";
import { offSwitch } from "./switch.js";
import { KEPT, KINDS, keptBadge } from "./words.js";

const STATES = {
  removed: ["Not sent", "good", "Left out of the newest thread that declared it."],
  waiting: ["From the next new thread", "info", "Running sessions keep it."],
  no_match: ["Matches nothing", "warning", "No retained request declares anything of this name. Check its spelling."],
};

function state({ state: key, kept, source }) {
  const partly = key !== "kept" && kept && badge("Partly kept", undefined, KEPT[kept][1]);
  return h(".row", key === "kept" ? keptBadge(kept) : badge(...STATES[key]), partly, source === "config" && badge("From the configuration"));
}

const excludedTable = (view, filter) => table({
  label: "Switched off",
  rows: filter.excluded,
  columns: [
    { label: "Switched off", cell: (row) => offSwitch(view, filter, row, clipped(row.name)) },
    { label: "Kind", cell: (row) => KINDS[row.kind] },
    { label: "State", cell: state },
    { label: "Tokens a request", key: "tokens", format: (tokens, row) => (row.state === "no_match" ? "–" : fmt.count(tokens)) },
    { label: "Tokens not sent", key: "reads", format: fmt.count },
    { label: "Saved", key: "usd", format: saving },
  ],
});

const selfRemoved = (report) => [
  h("div", h("h3", "Removed by you, in the agent"),
    note("Modelled: these stopped appearing in their project, and nothing says why. They count towards how much the bill came down, never towards what context-guru saved.",
      report.self_removed_excluded > 0 && ` ${fmt.plural(report.self_removed_excluded, "declaration")} credited to the filter above are not counted again.`)),
  table({
    label: "Removed by you",
    rows: report.self_removed,
    columns: [
      { label: "Name", cell: (row) => clipped(row.name) },
      { label: "Kind", cell: (row) => KINDS[row.kind] },
      { label: "Project", cell: (row) => clipped(row.project) },
      { label: "Last seen", cell: (row) => fmt.dateTime(row.last_ts) },
      { label: "Tokens a request", key: "tokens", format: fmt.count },
      { label: "Requests since", key: "requests", format: fmt.count },
      { label: "Modelled", key: "usd", format: fmt.usd },
    ],
  }),
];

export function realized(view, report, filter) {
  const { requests, sessions, reads, usd, priced } = filter.realized;
  const isListed = filter.excluded.length > 0;
  return panel({ title: "Realized by your removals", summary: "Kept out of requests that were really sent, at the price each paid. Only this is in the Overview's saving." },
    isListed && !filter.enabled && notice("warning", filter.reason),
    requests > 0 && tiles(
      tile("Saved", saving(usd), !priced && "some requests have no price"),
      tile("Tokens not sent", fmt.count(reads)),
      tile("Requests", fmt.count(requests)),
      tile("Sessions", fmt.count(sessions))),
    isListed ? excludedTable(view, filter) : note("Nothing is switched off."),
    report.self_removed.length > 0 && selfRemoved(report));
}
