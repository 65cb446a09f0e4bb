// How long conversations stay idle.

import { accountName, clipped, columnChart, columns, empty, fill, fmt, h, lineChart, notice, panel, remember, segmented, table, tile, tiles } from "../kit/index.js";

export const TIERS = { ephemeral_5m: "5 minutes", automatic_30m: "30 minutes", ephemeral_1h: "1 hour", automatic_12h: "12 hours", none: "Not cached", unrecorded: "Not recorded" };
export const TIMES_OF_DAY = { night: "Night, 00–06", morning: "Morning, 06–12", afternoon: "Afternoon, 12–18", evening: "Evening, 18–24" };

/** An idle time exists only where a next request does. */
export const orDash = (format) => (value) => (value === null ? "–" : format(value));

export function coverage({ coverage: gaps, cards, truncated, scanned, total }) {
  const missing = [
    gaps.ttl_unknown > 0 && `${fmt.plural(gaps.ttl_unknown, "request")} with no recorded lifetime`,
    gaps.cost_unknown > 0 && `${fmt.plural(gaps.cost_unknown, "request")} with no cost`,
    gaps.single_request_conversations > 0 && `${fmt.plural(gaps.single_request_conversations, "conversation")} with one request, and so no idle time`,
  ].filter(Boolean);
  return notice(truncated || gaps.cost_unknown ? "warning" : "",
    truncated && `Only the newest ${fmt.count(scanned)} of ${fmt.count(total)} requests were read. `,
    `This covers ${fmt.plural(cards.requests, "request")}, without pings or failures. `,
    missing.length ? `It cannot answer for ${fmt.list(missing)}.` : "Each has a recorded lifetime and a cost, and no conversation has only one.");
}

export const summary = (cards) => tiles(
  tile("Requests", fmt.count(cards.requests), `in ${fmt.plural(cards.conversations, "conversation")}`),
  tile("Median idle time", orDash(fmt.duration)(cards.median_idle_ms), cards.with_next > 0 && `The mean is ${fmt.duration(cards.mean_idle_ms)}`),
  tile("Back within 5 min", orDash(fmt.percent)(cards.within_5m_pct), "of those that came back"),
  tile("Back within 1 h", orDash(fmt.percent)(cards.within_1h_pct), "of those that came back"),
  tile("Cache hit rate", fmt.percent(cards.hit_rate_pct), "of requests, as billed"),
  tile("No next request", fmt.count(cards.final_requests), "Left out of every average"));

export function idleCharts({ cards, idle_bands: bands, survival }) {
  if (!cards.with_next) return panel({ title: "Idle time" }, empty("No idle time yet", "None of these requests was followed by another."));
  const x = (row) => row.label;
  const band = (label, color, from, to) => ({ label, color, value: (row) => (row.from_s >= from && row.from_s < to ? row.requests : 0) });
  return columns(
    panel({ title: "Time until the next request", summary: "Requests, by how long their conversation then stayed idle." },
      columnChart({ label: "Idle time", rows: bands, x, whole: true, format: fmt.count, tick: fmt.compact, series: [
        band("Within 5 minutes", 2, 0, 300), band("Within an hour", 3, 300, 3600), band("Later", "muted", 3600, Infinity),
      ] })),
    panel({ title: "Share that had come back", summary: "Of the requests that had a next one, by the time that had passed." },
      lineChart({ label: "Share that had come back", rows: survival, x, title: (row) => `After ${row.label}`, area: true, format: fmt.percent, tick: (value) => `${value}%`, series: [
        { label: "Had come back", value: (row) => row.returned_pct, color: 2 },
      ] })));
}

const GROUPINGS = {
  by_ttl: ["Lifetime", (key) => TIERS[key]],
  by_model: ["Model", clipped],
  by_bucket: ["Time of day (UTC)", (key) => TIMES_OF_DAY[key]],
  by_user: ["User", (key) => accountName(key)],
};

export function breakdowns(view, analysis) {
  const body = h(".stack");
  function show(grouping) {
    const [label, name] = GROUPINGS[grouping];
    fill(body, table({
      label: `Idle time by ${label}`,
      rows: analysis[grouping],
      columns: [
        { label, cell: (row) => name(row.key) },
        { label: "Requests", key: "requests", format: fmt.count },
        { label: "Conversations", key: "conversations", format: fmt.count },
        { label: "Median idle", key: "median_idle_ms", format: orDash(fmt.duration) },
        { label: "Mean idle", key: "mean_idle_ms", format: orDash(fmt.duration) },
        { label: "Within 5 min", key: "within_5m_pct", format: orDash(fmt.percent) },
        { label: "Within 1 h", key: "within_1h_pct", format: orDash(fmt.percent) },
        { label: "Hit rate", key: "hit_rate_pct", format: fmt.percent },
        { label: "Cost", key: "cost_usd", format: fmt.usd },
      ],
    }));
  }
  function choose(group) {
    remember({ group });
    show(group);
  }
  const first = Object.hasOwn(GROUPINGS, view.params.group) ? view.params.group : "by_ttl";
  show(first);
  const labels = Object.fromEntries(Object.entries(GROUPINGS).map(([key, [label]]) => [key, label]));
  return panel({ title: "Breakdowns", actions: segmented("Group by", labels, first, choose) }, body);
}
