// The checkbox that puts a name on the filter's list, or takes it off.

import { fill, h, once, send } from "../kit/index.js";
import { KEPT } from "./words.js";

function whyLocked(item, filter, listed) {
  if (!filter.editable) return filter.locked || "You may not change this list from here.";
  if (listed) return listed.source === "config" ? "Listed in the configuration file." : listed.remove_as !== item.remove_as && "Its whole server is switched off.";
  if (item.builtin && !filter.may_exclude_builtin) return "Only a manager may remove the agent's own tools.";
  return item.kept && KEPT[item.kept][1];
}

/** `item` has `kind`, `name`, `server` and `remove_as`. */
export function offSwitch(view, filter, item, label) {
  const entry = (rule) => filter.excluded.find((each) => each.remove_as === rule);
  const listed = entry(item.remove_as) ?? (item.server ? entry(`mcp__${item.server}`) : undefined);
  const locked = whyLocked(item, filter, listed);
  const problem = h("span.bad", { role: "alert" });

  async function toggle({ target }) {
    const { kind, name, server } = item;
    try {
      await send("POST", "toolfilter", { kind, name, server, action: target.checked ? "exclude" : "include" });
      await view.refresh();
    } catch (error) {
      target.checked = !target.checked;
      fill(problem, error.message);
    }
  }

  const ask = item.builtin && !listed && `Switch off ${item.name}? It is one of the agent's own tools. In new threads the agent cannot use it, and may fail at work that needs it.`;
  const input = h("input", { type: "checkbox", checked: Boolean(listed), disabled: Boolean(locked), "aria-label": `Switch off ${item.name}`, onclick: once(toggle, { ask }) });
  return h("label.check.off-switch", { title: locked || undefined }, input, label, problem);
}
