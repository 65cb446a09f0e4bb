// Whether to keep a cache strategy on.

import { badge, empty, fmt, h, note, panel, saving, table, viewer } from "../kit/index.js";

const VERDICTS = { on: ["Worth having on", "good"], unclear: ["Too close to call", "warning"], off: ["Not worth it", "bad"] };
const TITLE = "Should it be on?";

export function forecastPanel(forecast) {
  if (!forecast.options.length) return panel({ title: TITLE }, empty("Too early to say", forecast.reason));
  const summary = `A forecast: each strategy is simulated on your ${fmt.plural(forecast.sessions, "session")}, which would have cost ${fmt.usd(forecast.baseline_usd)} with none.`;
  return panel({ title: TITLE, summary, actions: badge(...VERDICTS[forecast.verdict]) },
    h("p", forecast.reason),
    viewer.tenant?.locks?.cache_strategy ? note(viewer.tenant.locks.cache_strategy) : note("Change the strategy at the top of this tab, or with ", h("code", `context-guru adapt cache ${forecast.strategy}`), "."),
    table({
      label: "Forecast",
      rows: forecast.options,
      columns: [
        { label: "Strategy", cell: (row) => h(".wrap", row.strategy, h("small", row.description)) },
        { label: "Would save", key: "net_usd", format: saving },
        { label: "Of the bill", key: "net_pct", format: fmt.percent },
        { label: "Likely range", numeric: true, cell: (row) => `${fmt.usd(row.low_usd)} to ${fmt.usd(row.high_usd)}`, hint: "90%, from drawing your sessions again at random" },
        { label: "Pings", key: "pings", format: fmt.count },
      ],
    }));
}
