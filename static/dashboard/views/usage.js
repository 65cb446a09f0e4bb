import { BILLED_TOKENS, FOR_A_CHART, badge, barList, clipped, columnChart, columns, csvLink, fmt, h, meter, noRequests, note, overTime, panel, part, remember, saving, select, summed, table, tile, tiles } from "../kit/index.js";
import { valueLabel } from "../kit/vocabulary.js";

const sentence = (slug) => fmt.words(slug).replace(/^./, (letter) => letter.toUpperCase());

function groupTable({ dim, groups }) {
  const name = (group) => h(".row",
    group.key === "" ? h("span.muted", "Not set") : clipped(valueLabel(dim, group.key)),
    group.unpriced_requests > 0 && badge(`${fmt.count(group.unpriced_requests)} unpriced`, "warning"));
  return table({
    label: `Usage by ${fmt.words(dim)}`,
    rows: groups,
    sort: { key: "spent_usd" },
    columns: [
      { label: sentence(dim), key: "key", cell: name },
      { label: "Spent", key: "spent_usd", format: fmt.usd },
      { label: "Saved", key: "total_saved_usd", format: saving, hint: "After our own costs" },
      { label: "Share of spend", cell: (group) => h(".row", meter(group.spent_pct, 100), h("span.muted", fmt.percent(group.spent_pct))) },
      { label: "Requests", key: "requests", format: fmt.count },
      { label: "Sessions", key: "sessions", format: fmt.count },
      BILLED_TOKENS,
      { label: "Removed", key: "saved_unique", format: fmt.compact, hint: "Each reduction counted once" },
    ],
  });
}

function breakdown(view) {
  let dim = view.params.dim ?? "model";
  const csv = csvLink(view, "breakdown");
  const chooser = h(".row");
  const { element, draw } = part(view, async () => {
    csv.href = view.csvUrl("breakdown", { dim });
    const answer = await view.get("breakdown", { dim });
    if (!chooser.hasChildNodes()) chooser.append(select("By", answer.dimensions.map((name) => [name, sentence(name)]), dim, choose));
    const since = answer.requests_since;
    return [groupTable(answer), since && note(`This needs single requests, so it is complete only from ${fmt.dateTime(since)}.`)];
  });
  function choose(name) {
    dim = name;
    remember({ dim });
    draw();
  }
  return panel({ title: "Breakdown", summary: "Spent is what the provider billed, with context-guru's own calls.", actions: [chooser, csv] }, element);
}

export default async function usage(view) {
  const [stats, series] = await Promise.all([view.totals(), view.get("series", FOR_A_CHART)]);
  if (!stats.requests) return noRequests(view);
  const time = overTime(series);
  const unit = stats.subscription_requests > 0 ? " (API-equivalent)" : "";
  const step = `One column is ${fmt.span(series.bucket_ms)}.`;
  const ownCalls = stats.added_usd > 0 ? [{ label: "Our own calls", color: "muted", value: stats.added_usd, text: fmt.usd(stats.added_usd), note: "pings and model calls" }] : [];
  return [
    tiles(
      tile(`Spent${unit}`, fmt.usd(stats.spent_usd)),
      tile(`Saved${unit}`, saving(stats.total_saved_usd), stats.total_saved_pct !== null && `${fmt.percent(stats.total_saved_pct)} of the bill without context-guru`),
      tile("Requests", fmt.count(stats.requests)),
      tile("Sessions", fmt.count(stats.sessions))),
    panel({ title: "Spent and saved", summary: `${step} Its full height is the bill without context-guru.`, actions: csvLink(view, "series", { ...FOR_A_CHART, bucket: series.bucket_ms }) },
      columnChart({ label: "Spent and saved", ...time, height: 240, format: fmt.usdExact, tick: fmt.usdShort, series: [
        { label: "Spent", value: summed("spent_usd"), color: "muted" },
        { label: "Saved", value: summed("total_saved_usd"), color: "good" },
      ] })),
    breakdown(view),
    columns(
      panel({ title: "Requests", summary: step },
        columnChart({ label: "Requests", ...time, whole: true, format: fmt.count, tick: fmt.compact, series: [{ label: "Requests", value: summed("requests"), color: 2 }] })),
      panel({ title: "What the provider billed for", summary: "By kind of token. A proxy can reduce only the input." }, barList([
        ["Cache reads", "cache_read", "cache_read_usd", 2],
        ["Cache writes", "cache_write", "cache_write_usd", 3],
        ["Fresh input", "fresh_input", "fresh_usd", 4],
        ["Output", "output_tokens", "output_usd", "muted"],
        ...(stats.tier_costs.fees_usd ? [["Searches", null, "fees_usd", "muted"]] : []),
      ].map(([label, tokens, cost, color]) => ({ label, color, value: stats.tier_costs[cost], text: fmt.usd(stats.priced_requests ? stats.tier_costs[cost] : null), note: tokens ? `${fmt.compact(stats[tokens])} tokens` : "a fee for each" })).concat(ownCalls), stats.spent_usd))),
  ];
}
