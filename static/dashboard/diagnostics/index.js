import { FOR_A_CHART, columns, h, linkTo, live, noRequests, panel } from "../kit/index.js";
import { feed } from "../parts/feed.js";
import { requestTable } from "../parts/requests.js";
import { cacheOutcomes, prefixSplit, ratios, reasons, safetyCost, waterfall } from "./explanations.js";
import { plots } from "./plots.js";
import { totals } from "./totals.js";

function latestRequests(view) {
  const { element, pulse } = feed(view, async () => {
    const { requests } = await view.get("requests", { limit: 10 });
    return requests.length ? requestTable(view, requests) : noRequests(view);
  });
  return panel({ title: "Live requests", actions: [pulse, h("a.button.small", { href: linkTo("requests") }, "All requests")] }, element);
}

export default function diagnostics(view) {
  const figures = live(view, async () => {
    const [stats, series] = await Promise.all([view.get("stats"), view.get("series", FOR_A_CHART)]);
    const isPriced = stats.priced_requests > 0;
    return stats.requests > 0 && [
      plots(series, stats),
      columns(isPriced && waterfall(stats), ratios(stats)),
      columns(cacheOutcomes(stats), h(".stack", reasons(stats), prefixSplit(stats))),
      safetyCost(stats),
      totals(stats),
    ];
  });
  return [figures, latestRequests(view)];
}
