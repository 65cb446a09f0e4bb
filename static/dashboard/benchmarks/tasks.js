// One row a task, with every arm's trials of it side by side.

import { badge, checkbox, clipped, fill, fmt, h, panel, remember, rememberedSort, table, toneOf } from "../kit/index.js";
import { decimal, seconds } from "./arms.js";

const isSolved = (trial) => trial.reward >= 1;

function result(trial) {
  if (trial.exception && !isSolved(trial)) return badge("exception", "warning");
  if (trial.reward === null) return null;
  return isSolved(trial) ? badge("solved", "good") : badge(trial.reward ? `reward ${decimal(trial.reward)}` : "not solved");
}

function trialCell(trial) {
  const change = trial.cost_change_usd;
  // Giving up early is no saving.
  const isFair = !trial.exception && (trial.reward === null || isSolved(trial));
  const details = [trial.steps !== null && `${decimal(trial.steps)} steps`, trial.wall_s !== null && seconds(trial.wall_s)].filter(Boolean).join(", ");
  return h(".trial", result(trial), " ", fmt.usd(trial.cost_usd),
    h("small", change !== null && [h("span", { class: isFair && toneOf(-change) }, `${change > 0 ? "+" : ""}${fmt.usd(change)}`), details && " · "], details));
}

export function pairedTasks(view, { arms, cost_only: costOnly }, trials) {
  const tasks = [...Map.groupBy(trials, (trial) => trial.task)].map(([task, all]) => ({ task, all, byArm: Map.groupBy(all, (trial) => trial.arm) }));
  const disputed = tasks.filter(({ byArm }) => new Set([...byArm.values()].map((own) => own.some(isSolved))).size > 1);
  const columns = [
    { label: "Task", key: "task", cell: ({ task }) => clipped(task) },
    ...arms.map(({ arm }, index) => ({
      label: arm,
      key: `arm-${index}`,
      numeric: true,
      value: ({ byArm }) => byArm.get(arm)?.[0][index ? "cost_change_usd" : "cost_usd"],
      cell: ({ byArm }) => byArm.get(arm)?.map(trialCell) ?? h("span.muted", "not run"),
    })),
  ];
  const body = h(".paired");
  const draw = (onlyDisputed) => fill(body, table({ label: "Tasks", columns, rows: onlyDisputed ? disputed : tasks, sort: rememberedSort(view, { key: "task", dir: "asc" }) }));
  function choose(onlyDisputed) {
    remember({ only: onlyDisputed && "disputed" });
    draw(onlyDisputed);
  }
  const isNarrowed = view.params.only === "disputed" && disputed.length > 0;
  const actions = !costOnly && disputed.length > 0 && checkbox(`Only the ${fmt.count(disputed.length)} where arms disagree`, isNarrowed, choose);
  const summary = arms.length > 1 && `Each task under every arm, with each trial's cost against the task's mean under ${arms[0].arm}. An arm's column sorts by that difference.`;
  return panel({ title: "Tasks", summary, actions }, draw(isNarrowed));
}
