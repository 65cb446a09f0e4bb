// A run's arms, side by side. The first is the baseline.

import { clipped, fmt, h, panel, table } from "../kit/index.js";
import { intervalScale, rate, signed, toneOfChange } from "../parts/intervals.js";

// The first colour comes last: it is the green of a saving.
export const colorOf = (index) => (index ? (index % 6) + 1 : "muted");
export const armName = (arm, index) => h("span.arm", h("span.swatch.round", { style: { "--color": `var(--series-${colorOf(index)})` } }), clipped(arm.arm));
export const decimal = (value) => (value === null ? "unknown" : value.toLocaleString(undefined, { maximumFractionDigits: 2 }));
export const seconds = (value) => fmt.duration(value === null ? null : 1000 * value);
const between = (low, high, format) => (low === null ? "no interval" : `${format(low)} to ${format(high)}`);

function comparison(change, baseline) {
  if (!change) return null;
  return h("p.muted", h("b", { class: toneOfChange(change) }, signed(change.pct)), ` against ${baseline.arm} (${between(change.low_pct, change.high_pct, signed)})`);
}

export function leadingFigure({ arms, cost_only: costOnly }) {
  const figures = arms.map((arm) => costOnly
    ? { value: arm.mean_cost_usd, low: arm.mean_cost_usd && 0, high: arm.mean_cost_usd, change: arm.cost_change }
    : { value: arm.cost_per_solve_usd, low: arm.cost_per_solve_low_usd, high: arm.cost_per_solve_high_usd, change: arm.cost_per_solve_change });
  const draw = intervalScale(figures.flatMap(({ value, high }) => [value, high]), fmt.usdShort);
  const heading = costOnly
    ? { title: "Cost per task", summary: "Each change is on the same tasks, with a 95% interval." }
    : { title: "Cost per solve", summary: "With 95% intervals. Spending less by solving fewer tasks saves nothing." };
  return panel(heading, h("ul.estimates", figures.map((figure, index) =>
    h("li",
      h(".row.spread", armName(arms[index], index),
        h("span", h("b.amount", { class: figure.value === null && "muted" }, fmt.usd(figure.value)),
          !costOnly && h("span.muted", ` ${figure.value !== null ? between(figure.low, figure.high, fmt.usd) : arms[index].solved === 0 ? "nothing solved" : ""}`))),
      comparison(figure.change, arms[0]),
      draw({ ...figure, color: colorOf(index), axis: index === arms.length - 1 })))));
}

export function armsTable({ arms, cost_only: costOnly }) {
  const partly = (usd, arm) => [fmt.usd(usd), usd !== null && arm.priced < arm.trials && h("small", `of ${fmt.plural(arm.priced, "trial")}`)];
  const repeats = arms.some((arm) => arm.trials > arm.tasks);
  const withReward = (column) => !costOnly && column;
  return table({ label: "Arms", rows: arms, columns: [
    { label: "Arm", cell: (arm) => armName(arm, arms.indexOf(arm)) },
    withReward({ label: "Cost per solve", key: "cost_per_solve_usd", format: fmt.usd }),
    { label: "Tasks", key: "tasks", format: fmt.count },
    repeats && { label: "Trials", key: "trials", format: fmt.count },
    withReward({ label: "Solved", key: "solved", format: (solved, arm) => (solved === null ? "unknown" : `${fmt.count(solved)} of ${fmt.count(arm.judged)}`) }),
    withReward({ label: "Solve rate", key: "solve_rate", format: rate, hint: "A trial that ended unsolved in an exception is left out" }),
    withReward({ label: "Mean reward", key: "mean_reward", format: decimal }),
    { label: "Mean steps", key: "mean_steps", format: decimal },
    { label: "Total cost", key: "total_cost_usd", format: partly },
    { label: repeats ? "Cost per trial" : "Cost per task", key: "mean_cost_usd", format: fmt.usd },
    { label: "Cache hit rate", key: "cache_hit_rate", format: rate, hint: "Of input tokens" },
    { label: "Mean wall time", key: "mean_wall_s", format: seconds },
    { label: "Exceptions", key: "exceptions", format: fmt.count },
  ] });
}
