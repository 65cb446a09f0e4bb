// Every declaration, and the rollups by server and by skill.

import { badge, clipped, disclosure, fmt, h, note, panel, rememberedSort, table } from "../kit/index.js";
import { offSwitch } from "./switch.js";
import { KINDS, keptBadge } from "./words.js";

const sortable = (view, label, rows, columns) =>
  table({ label, rows, columns, sort: rememberedSort(view, { key: "unused_usd" }, label.split(" ").at(-1).toLowerCase()) });

const TOKENS = { label: "Tokens", key: "tokens", format: fmt.count, hint: "In one request." };
const CALLS = { label: "Calls", key: "calls", format: fmt.count };
const UNUSED = { label: "Unused cost", key: "unused_usd", format: fmt.usd, hint: "What carrying it cost in the sessions that never called it." };

const declarations = (view, filter, label, rows) => sortable(view, label, rows, [
  { label: "Name", key: "name", cell: (row) => h(".row.long", clipped(row.name), keptBadge(row.kept), row.filtered && badge("Not sent", "good")) },
  { label: "Kind", key: "kind", cell: (row) => KINDS[row.kind] },
  TOKENS,
  { label: "Share", key: "share_pct", format: fmt.percent, hint: "Of all declared tokens that were sent." },
  { label: "Sessions used", key: "sessions_used", format: (used, row) => `${fmt.count(used)} of ${fmt.count(row.sessions_declared)}` },
  CALLS,
  UNUSED,
  { label: "Off", cell: (row) => Boolean(row.remove_as) && offSwitch(view, filter, row) },
]);

const servers = (view, rows) => sortable(view, "MCP servers", rows, [
  { label: "Server", key: "server", cell: (row) => clipped(row.server) },
  { label: "Tools used", key: "tools_used", format: (used, row) => `${fmt.count(used)} of ${fmt.count(row.tools)}` },
  TOKENS,
  CALLS,
  UNUSED,
]);

function skillsSummary({ state, declared, invoked, listing_tokens: tokens }) {
  if (state !== "captured") return state === "none" ? "None declared" : "Not captured";
  return `${fmt.count(invoked)} of ${fmt.count(declared)} used; the listing is ${fmt.count(tokens)} tokens`;
}

export function declarationTables(view, report, filter) {
  const yours = report.tools.filter((row) => !row.builtin);
  const builtin = report.tools.filter((row) => row.builtin);
  const { skills } = report.skills;
  const section = (title, summary, rows, draw) => disclosure({ title, summary }, () => h("section.panel", rows.length ? draw() : note("Nothing to list.")));
  return [
    report.servers.length > 0 && panel({ title: "MCP servers" }, servers(view, report.servers)),
    section("Skills", skillsSummary(report.skills), skills, () => declarations(view, filter, "Skills", skills)),
    section("All your declarations", fmt.plural(yours.length, "MCP tool or skill", "MCP tools and skills"), yours, () => declarations(view, filter, "All your declarations", yours)),
    section("The agent's own tools", `${fmt.count(report.builtin.declared_tokens)} tokens a request. The agent may rely on them, so they are in none of the figures above`, builtin,
      () => declarations(view, filter, "The agent's own tools", builtin)),
  ];
}
