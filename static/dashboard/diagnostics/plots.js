import { columnChart, columns, fmt, lineChart, overTime, panel, summed } from "../kit/index.js";

const DOLLARS = { format: fmt.usdExact, tick: fmt.usdShort };
const COUNTS = { format: fmt.count, tick: fmt.compact };

export function plots(series, stats) {
  const isPriced = stats.priced_requests > 0;
  const time = overTime(series);
  const figure = (title, summary, ...charts) => panel({ title, summary }, charts.map(([chart, options]) => chart({ label: title, ...time, ...options })));
  // The running total stands still through a quiet bucket.
  let running = 0;
  const cumulative = new Map(time.rows.map((row) => [row, (running = row.cumulative_saved_usd ?? running)]));

  return [
    isPriced && figure("Saved over time", "A running total, after everything that context-guru itself cost. Below zero, it has cost more than it saved.",
      [lineChart, { ...DOLLARS, area: true, series: [{ label: "Saved so far", value: (row) => cumulative.get(row), color: running < 0 ? "bad" : "good" }] }]),
    columns(
      isPriced && figure("Money saved and added", "An outlined bar is an upper bound.", [columnChart, { ...DOLLARS, series: [
        { label: "Preset, net", value: summed("preset_saved_usd") },
        { label: "Cache kept warm", value: summed("keepalive_saved_usd"), outlined: true },
        { label: "Tools filter", value: summed("decl_filter_usd"), color: 4 },
        ...stats.savings.filter((row) => row.tokens === null).map((row) => ({ label: row.label, value: summed(row.key), color: 3, outlined: row.basis === "upper_bound" })),
        { label: "Pings", value: (row) => -(row.keepalive_ping_usd ?? 0), color: "bad" },
        ...(time.rows.some((row) => row.manual_pings?.count) ? [{ label: "Manual pings", value: (row) => row.manual_pings?.saved_usd ?? 0, color: 6 }] : []),
      ] }]),
      figure("Tokens removed", "A token is removed once, and then stays out of every later turn.", [columnChart, { ...COUNTS, series: [
        { label: "Newly removed", value: summed("saved_unique") },
        { label: "Kept out again", value: (row) => (row.saved ?? 0) - (row.saved_unique ?? 0), color: "muted" },
      ] }])),
    columns(
      figure("Where input tokens went", "A cache read is the cheapest; a cache write is the dearest.", [columnChart, { ...COUNTS, share: true, height: 256, series: [
        { label: "Cache read", value: summed("cache_read"), color: 2 },
        { label: "Cache write", value: summed("cache_write"), color: 3 },
        { label: "Fresh", value: summed("fresh_input"), color: 4 },
      ] }]),
      figure("Time added and cache misses", "Above, the mean time that context-guru added to a request. Below, requests that missed the cache.",
        [lineChart, { format: fmt.duration, tick: (ms) => `${fmt.compact(ms)} ms`, height: 132, series: [{ label: "Time added", value: (row) => (row.requests ? row.cg_latency_ms_avg : null), color: 6 }] }],
        [columnChart, { ...COUNTS, whole: true, height: 132, series: [{ label: "Cache misses", value: summed("cache_misses"), color: 3 }] }])),
  ];
}
