import { accountName, clipped, empty, fmt, get, h, note, notice, saving, table, tile, tiles, toneOf } from "../kit/index.js";
import { form, input } from "./forms.js";
import { NAME, submit } from "./wording.js";

export const DAY_MS = 86_400_000;
export const hourOf = (row) => `${String(row.hour_utc).padStart(2, "0")}:00`;
const SHOWN = 20;

function verdict({ cells, test_saving_usd: saved }) {
  if (!cells.some((cell) => cell.test_requests)) return notice("warning", "These picks are untested: the two halves of this period have no hour in common with a pick to score.");
  return saved <= 0 && notice("bad", "Picks made on the first half of this period did not pay in the second. A campaign may lose money.");
}

/** What a campaign over the last `days` would do, and the form that starts it. */
export async function suggestion(days, started) {
  const [since, middle] = [days, days / 2].map((back) => Date.now() - back * DAY_MS);
  const [suggest, holdout] = await Promise.all([
    get("kvcache/suggest", { since, enforceable_only: true }),
    get("kvcache/suggest/holdout", { train_since: since, train_until: middle, test_since: middle, enforceable_only: true }),
  ]);
  if (!suggest.cells.length) return empty("No requests in this period", "Suggestions need priced requests to learn from.");
  const picks = suggest.cells.filter((cell) => !cell.skip_reason).sort((a, b) => b.saving_usd - a.saving_usd);
  const held = suggest.cells.filter((cell) => cell.skip_reason === "held_by_campaign").length;
  const leftOut = held > 0 && `Left out: ${fmt.plural(held, "hour")} that a running campaign holds. Archive it to plan them anew.`;
  if (!picks.length) return empty("Nothing to switch on", leftOut || `Pings beat a plain 5-minute cache in no hour that has ${suggest.min_requests} requests or more.`);
  const predicted = picks.reduce((sum, cell) => sum + cell.saving_usd, 0);
  const unseen = holdout.cells.some((cell) => cell.test_requests) ? holdout.test_saving_usd / (days / 2) : null;
  const columns = [
    { label: "Account", cell: (row) => clipped(accountName(row.user)) },
    { label: "Hour (UTC)", cell: hourOf },
    { label: "Policy", key: "best_strategy" },
    { label: "Requests", key: "requests", format: fmt.count },
    { label: "Cost with no pings", key: "baseline_usd", format: fmt.usd },
    { label: "Predicted saving", key: "saving_usd", format: saving },
    { label: "With hindsight", key: "optimal_saving_usd", format: fmt.usd, hint: "The most that any policy could have saved." },
  ];
  const campaign = { name: "", source: "live", since, enforceable_only: true, refuse_empty: true };
  return h(".stack.part",
    tiles(
      tile("Saving a day on unseen days", fmt.usd(unseen), "Picked on the first half, scored on the second", toneOf(unseen)),
      tile("Predicted saving a day", fmt.usd(predicted / suggest.history_days), "On the days it was fitted to, so it flatters"),
      tile("Hours worth a strategy", `${fmt.count(picks.length)} of ${fmt.count(suggest.cells.length)}`, `In ${fmt.plural(new Set(picks.map((cell) => cell.user)).size, "account")}`)),
    verdict(holdout),
    suggest.truncated && notice("warning", "Only the newest requests of this period were read."),
    table({ label: "Suggestions", columns, rows: picks.slice(0, SHOWN) }),
    picks.length > SHOWN && note(`The ${SHOWN} largest of ${fmt.count(picks.length)}.`),
    leftOut && note(leftOut),
    form(() => submit("POST", "keepalive/campaigns", campaign).then(started), h(".row", input("Campaign name", campaign, "name", NAME), h("button.primary", "Activate"))));
}
