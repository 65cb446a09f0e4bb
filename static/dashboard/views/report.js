import { scopes } from "../kit/accounts.js";
import { apiUrl } from "../kit/api.js";
import { badge, change, clipped, empty, fmt, get, h, isLead, isManager, linkTo, note, notice, panel, rememberedSort, saving, select, table, tile, tiles, viewer } from "../kit/index.js";
import { FILTERS } from "../kit/route.js";

const LABELS = { team: "Team", account: "Account", model: "Model", project: "Project" };
const UNNAMED = { team: "No team", account: "A deleted account", model: "Not set", project: "Not set" };
const NO_TEAM = "(none)";
const monthName = (month) => new Date(`${month}-01T00:00Z`).toLocaleDateString(undefined, { month: "long", year: "numeric", timeZone: "UTC" });

/** The Overview of the same rows. No filter stands for a model or project that is not set. */
function overviewOf(report, whose, line = {}) {
  if (line.model === "" || line.project === "") return undefined;
  const narrowed = { team: line.team === "" ? NO_TEAM : line.team, tenant: line.account_id, model: line.model, project: line.project };
  const given = Object.entries(narrowed).filter(([, value]) => value);
  const unfiltered = Object.fromEntries(FILTERS.map((name) => [name, ""]));
  return linkTo("overview", { ...unfiltered, ...whose, ...Object.fromEntries(given), from: report.since, to: report.until });
}

function unpriced({ unpriced_requests: requests, unpriced_calls: calls }) {
  const parts = [requests > 0 && fmt.plural(requests, "request"), calls > 0 && `${fmt.count(calls)} of our own calls`];
  return fmt.list(parts.filter(Boolean));
}

function lineTable(view, report, whose) {
  const name = (key, isLast) => (line) => {
    const text = line[key] ? clipped(line[key]) : h("span.muted", UNNAMED[key]);
    const href = isLast && overviewOf(report, whose, line);
    return href ? h("a", { href }, text) : text;
  };
  return table({
    label: "Monthly report",
    rows: report.lines,
    sort: rememberedSort(view, { key: "spent_usd" }),
    columns: [
      ...report.by.map((key) => ({ label: LABELS[key], key, cell: name(key, key === report.by.at(-1)) })),
      { label: "Spent", key: "spent_usd", format: fmt.usd },
      { label: "Saved", key: "saved_usd", format: saving, hint: "After our own costs" },
      { label: "Requests", key: "requests", format: fmt.count },
      unpriced(report.total) && { label: "Unpriced", key: "unpriced_requests", format: (_, line) => unpriced(line) && badge(unpriced(line), "warning"), hint: "In neither dollar figure" },
    ],
  });
}

function groupers({ by: [first, second = ""], groupings }) {
  const options = groupings.map((key) => [key, LABELS[key]]);
  const group = (...keys) => change({ by: [...new Set(keys)].filter(Boolean).join(","), sort: "", dir: "" });
  return [
    select("By", options, first, (key) => group(key, second)),
    options.length > 1 && select("Then by", [["", "Nothing"], ...options.filter(([key]) => key !== first)], second, (key) => group(first, key)),
  ];
}

async function choosers(view, report) {
  const { team = "", tenant = "*" } = view.params;
  const months = [...new Set([new Date().toISOString().slice(0, 7), report.month, ...report.months])].sort().reverse();
  const facets = isManager() && await get("report", { month: report.month, by: "team" }, view.signal);
  const teams = new Set([...(facets ? facets.lines.map((line) => line.team || NO_TEAM).sort() : []), team].filter(Boolean));
  return h(".row",
    select("Month", months.map((month) => [month, monthName(month)]), report.month, (month) => change({ month })),
    teams.size > 0 && select("Team", [["", "Any"], ...[...teams].map((name) => [name, name])], team, (name) => change({ team: name })),
    // What a lead may group by depends on whose figures they are.
    (isManager() || isLead()) && select("Account", scopes(), tenant, (id) => change({ tenant: id === "*" ? "" : id, ...(isLead() && { by: "" }) })));
}

export default async function monthlyReport(view) {
  const whose = { team: view.params.team, tenant: view.params.tenant ?? (isLead() ? "*" : undefined) };
  const usual = isManager() && !whose.team ? "team" : isManager() || (isLead() && whose.tenant === "*") ? "account" : "model";
  const report = await get("report", { ...whose, month: view.params.month, by: view.params.by ?? usual }, view.signal);
  const { total, month } = report;
  const csv = h("a.button.small", { href: apiUrl("report", { ...whose, month, format: "csv" }), download: true, title: `One row for each ${fmt.list(report.groupings)}` }, "Export CSV");
  const top = [
    await choosers(view, report),
    !report.is_over && notice("info", h("strong", `${monthName(month)} is not over. `), `These figures will still grow${viewer.hosted ? ", and they follow an account that changes team" : ""}.`),
  ];
  if (!report.lines.length) return [top, empty(`Nothing was recorded in ${monthName(month)}`)];
  return [
    top,
    tiles(
      tile("Spent", fmt.usd(total.spent_usd), "With context-guru's own calls"),
      tile("Saved", saving(total.saved_usd), "Estimated, after our own costs"),
      tile("Requests", fmt.count(total.requests), h("a", { href: overviewOf(report, whose) }, "This month's Overview"))),
    unpriced(total) && notice("warning", h("strong", `${unpriced(total)} had no price. `), "Their cost is unknown, and is in no dollar figure."),
    panel({ title: monthName(month), summary: "A month runs from midnight to midnight in UTC.", actions: [groupers(report), csv] },
      lineTable(view, report, whose),
      total.subscription_requests > 0 && note(`A subscription paid for ${fmt.plural(total.subscription_requests, "request")}. Their dollars are what the API would have billed, and are on no invoice.`)),
  ];
}
