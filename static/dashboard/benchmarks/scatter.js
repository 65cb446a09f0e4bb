import { empty, fmt, h, legend, panel, plot, svg, ticksFor } from "../kit/index.js";
import { colorOf, decimal } from "./arms.js";

export function scatter({ arms }) {
  const heading = { title: "Cost against reward", summary: "Mean reward, by cost per task. Higher and further left is better." };
  const shown = arms.map((arm, index) => ({ ...arm, color: colorOf(index) })).filter((arm) => arm.mean_cost_usd !== null && arm.mean_reward !== null);
  if (!shown.length) return panel(heading, empty("Nothing to plot", "No arm has both a cost and a reward."));
  const rewards = shown.map((arm) => arm.mean_reward);
  const costs = ticksFor(0, 1.1 * Math.max(...shown.map((arm) => arm.mean_cost_usd)));
  const frame = { label: heading.title, ticks: ticksFor(Math.min(...rewards), Math.max(1, ...rewards)), low: Math.min(...rewards), tick: decimal, height: 260 };
  const chart = plot(frame, ({ left, right, bottom, y }) => {
    const x = (usd) => left + (usd / costs.at(-1)) * (right - left);
    const points = shown.map((arm) => ({
      x: x(arm.mean_cost_usd),
      y: y(arm.mean_reward),
      tip: () => [h("strong", arm.arm), h("div", "Cost per task", h("b", fmt.usd(arm.mean_cost_usd))), h("div", "Mean reward", h("b", decimal(arm.mean_reward)))],
    }));
    const axis = costs.map((usd) => svg("text", { x: x(usd), y: bottom + 17, "text-anchor": usd === costs.at(-1) ? "end" : "middle" }, fmt.usdShort(usd)));
    const dots = points.map((point, index) => svg("circle.dot", { cx: point.x, cy: point.y, r: 7, style: { "--color": `var(--series-${shown[index].color})` } }));
    return { marks: [axis, dots], points };
  });
  return panel(heading, h("div", chart, legend(shown.map((arm) => ({ label: arm.arm, color: arm.color })))));
}
