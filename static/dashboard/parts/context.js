// The size of a session's context at each step, beside what it would have been.

import { basisBadge, fmt, lineChart, note, panel } from "../kit/index.js";

export function contextChart({ steps, compact_window: window }) {
  if (steps.length < 2) return null;
  const differs = steps.some((step) => step.without_tokens !== step.tokens);
  const series = [
    differs && { label: "Without context-guru", value: (step) => step.without_tokens, color: "muted" },
    { label: "Sent", value: (step) => step.tokens, color: 1 },
  ].filter(Boolean);
  const isOneDay = fmt.day(steps[0].ts) === fmt.day(steps.at(-1).ts);
  const moment = (step) => step && (isOneDay ? fmt.clock : fmt.dateTime)(step.ts);
  const x = (step) => (moment(step) === moment(steps[steps.indexOf(step) - 1]) ? "" : moment(step));
  const title = "Size of the context";
  return panel({ title, level: 3, summary: "Tokens in each request of the main thread", actions: differs && basisBadge("estimated") },
    lineChart({ label: title, rows: steps, series, format: fmt.count, tick: fmt.compact, x, title: (step) => fmt.instant(step.ts) }),
    window && note(`The agent was told to compact in a window of ${fmt.plural(window, "token")}. Left to itself, it would have carried the history on to its own limit. What it reads again after a summary is taken off that line.`));
}
