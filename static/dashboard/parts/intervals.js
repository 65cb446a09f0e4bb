// Estimates with their 95% intervals.

import { fmt, h, ticksFor } from "../kit/index.js";

/** Takes 0 to 1. */
export const rate = (share) => fmt.percent(share === null ? null : 100 * share);
export const signed = (pct) => (pct > 0 ? `+${fmt.percent(pct)}` : fmt.percent(pct));

/** A change of cost has a colour only when its whole interval is on one side of zero. */
export const toneOfChange = ({ low_pct: low, high_pct: high }) => (low === null ? undefined : high < 0 ? "good" : low > 0 ? "bad" : undefined);

/** A function that draws `{value, low, high, color, mark}` as a dot on a bar. All that it draws share one scale. */
export function intervalScale(values, tick) {
  const known = values.filter(Number.isFinite);
  const ticks = ticksFor(Math.min(0, ...known), Math.max(0, ...known));
  const start = Math.min(ticks[0], ...known);
  const at = (value) => (100 * (value - start)) / (ticks.at(-1) - start);
  const place = (value) => ({ left: `${at(value)}%` });
  return ({ value, low, high, color, mark, axis = true }) =>
    h(".interval", { "aria-hidden": true, style: { "--color": `var(--series-${color})` } },
      ticks.map((each) => h("span.tick", { class: each === 0 && "zero", style: place(each) }, axis && h("span", tick(each)))),
      Number.isFinite(low) && h("span.range", { style: { ...place(low), width: `${at(high) - at(low)}%` } }),
      Number.isFinite(mark) && h("span.mark", { style: place(mark) }),
      Number.isFinite(value) && h("span.point", { style: place(value) }));
}
