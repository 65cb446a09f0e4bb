import { forecastPanel } from "../cache/forecast.js";
import { warmPanel } from "../cache/warm.js";
import { accountColumn, basisBadge, clipped, columns, empty, fmt, h, linkTo, live, load, note, notice, panel, saving, sessionName, table, tile, tiles } from "../kit/index.js";

const SHOWN = 5;

function balance(ledger) {
  const troubles = [
    ledger.missed_pings > 0 && `${fmt.plural(ledger.missed_pings, "ping")} wrote the cache instead of reading it`,
    ledger.failed_pings > 0 && `${fmt.plural(ledger.failed_pings, "ping")} failed`,
    ledger.unpriced_pings > 0 && `${fmt.plural(ledger.unpriced_pings, "ping")} had no price, so the dollars are partial`,
  ].filter(Boolean);
  if (!ledger.sessions_touched) {
    return panel({ title: "Spent and saved" }, empty("No cache strategy has acted here", "It pings a thread that falls idle, so that the next request reads its prompt instead of paying to write it again. The forecast says whether that would pay for you."));
  }
  return panel({ title: "Spent and saved", summary: "A rewrite counts as avoided when a request read the cache after the client's own would have expired.", actions: basisBadge("upper_bound") },
    tiles(
      tile("Saved by the cache strategy", saving(ledger.net_usd), "After what it cost"),
      tile("Rewrites avoided", fmt.usd(ledger.avoided_usd), fmt.plural(ledger.misses_avoided, "request")),
      tile("Spent on pings", fmt.usd(ledger.ping_usd), [fmt.plural(ledger.pings, "ping"), ledger.manual_pings > 0 && `, ${fmt.count(ledger.manual_pings)} by the Ping button`]),
      ledger.premium_usd > 0 && tile("Spent on the 1-hour lifetime", fmt.usd(ledger.premium_usd), "Writes cost more where we asked for it"),
      tile("Sessions ahead", `${fmt.count(ledger.winners)} of ${fmt.count(ledger.sessions_touched)}`, `${fmt.count(ledger.losers)} lost ${fmt.usd(ledger.lost_usd)} in all`)),
    ledger.fallen_back && notice("warning", "Keeping the cache warm has kept losing money on this account, so adaptive has stopped. It tries again once those sessions are 30 days old."),
    troubles.length > 0 && notice("warning", `${fmt.list(troubles)}.`));
}

function ranking(view, title, summary, sessions, none) {
  return panel({ title, summary }, sessions.length === 0 ? note(none) : table({
    label: title,
    rows: sessions,
    href: (row) => linkTo("requests", { session: row.session_id }),
    columns: [
      { label: "Session", cell: (row) => [sessionName(row.session_id), row.project && h("small", clipped(row.project))] },
      accountColumn(view),
      { label: "Pings", key: "pings", format: fmt.count },
      { label: "Avoided", key: "misses_avoided", format: fmt.count, hint: "Rewrites of the prompt" },
      { label: "Net", key: "net_usd", format: saving },
    ],
  }));
}

async function winnersAndLosers(view) {
  const [best, worst] = await Promise.all(["desc", "asc"].map((dir) => view.get("keepalive/sessions", { dir, limit: SHOWN })));
  return best.total > 0 && columns(
    ranking(view, "Winners", "They came back while the cache was being kept.", best.sessions.filter((row) => row.net_usd > 0), "No session has gained yet."),
    ranking(view, "Losers", "Their pings, or the price of a longer lifetime, have not paid off.", worst.sessions.filter((row) => row.net_usd < 0), "No session has lost money."));
}

export default async function keepalive(view) {
  await view.get("keepalive");
  return [
    live(view, async () => balance(await view.get("keepalive"))),
    load(view, async () => forecastPanel(await view.get("keepalive/recommend"))),
    warmPanel(view),
    live(view, () => winnersAndLosers(view)),
  ];
}
