import { breakdowns, coverage, idleCharts, summary, TIERS, TIMES_OF_DAY } from "../cache/profile.js";
import { pricesAndPolicies } from "../cache/policies.js";
import { analysedRequests } from "../cache/requests.js";
import { change, empty, h, noRequests, select } from "../kit/index.js";

const NARROWINGS = [
  ["bucket", "Time of day (UTC)", TIMES_OF_DAY],
  ["ttl", "Lifetime", TIERS],
  ["has_next", "Next request", { yes: "Has one", no: "Has none" }],
];

export default async function kvcache(view) {
  const narrowed = Object.fromEntries(NARROWINGS.map(([key, , values]) => [key, Object.hasOwn(values, view.params[key]) ? view.params[key] : ""]));
  const analysis = await view.get("kvcache", narrowed);
  if (!analysis.scanned) return noRequests(view);
  const narrowings = h(".row", NARROWINGS.map(([key, label, values]) => select(label, [["", "Any"], ...Object.entries(values)], narrowed[key], (value) => change({ [key]: value }))));
  if (!analysis.cards.requests) return [narrowings, empty("No requests match", "Nothing is left after these choices and the filters.")];
  return [narrowings, coverage(analysis), summary(analysis.cards), idleCharts(analysis), breakdowns(view, analysis), pricesAndPolicies(view, narrowed, analysis), analysedRequests(view, narrowed)];
}
