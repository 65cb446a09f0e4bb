// The list to act on.

import { badge, copyable, empty, fmt, h, note, notice, panel } from "../kit/index.js";
import { shortList } from "./list.js";
import { offSwitch } from "./switch.js";
import { keptBadge, kindOf, named } from "./words.js";

const explained = new Set();

function inTheAgent({ remove_as: key, removal: { command, settings, effect } }) {
  const ontoggle = ({ target }) => explained[target.open ? "add" : "delete"](key);
  return h(".stack.tight.in-agent",
    copyable(command || settings),
    h("details", { open: explained.has(key), ontoggle }, h("summary", "What this does"), h(".stack.tight", note(effect), command && settings && copyable(settings))));
}

function item(view, filter, unused) {
  const isSuggested = filter.suggestions.some((each) => each.remove_as === unused.remove_as);
  return h("li",
    h(".stack.tight",
      h(".row", h("h3", named(unused.name)), badge(kindOf(unused)), keptBadge(unused.kept),
        isSuggested && badge("Suggested", "good", `Never called in at least ${filter.min_sessions} sessions over ${filter.min_days} days.`),
        unused.last_called_ts !== null && badge(`Called ${fmt.day(unused.last_called_ts)}`, "warning", "It was called outside this range or these filters.")),
      note(`${fmt.count(unused.tokens)} tokens a request, in ${fmt.plural(unused.sessions, "session")} over ${fmt.plural(unused.days, "day")}`)),
    h(".projected", h("b", fmt.usd(unused.projected_usd)), h("small", "projected")),
    offSwitch(view, filter, unused, "Switch off"),
    inTheAgent(unused));
}

export function neverCalled(view, report, filter) {
  const title = "Carried by every request, never once called";
  if (!report.unused.length) return panel({ title }, empty("Nothing to remove", "Every MCP tool and skill that was seen in this range was also called."));
  return panel({ title, summary: "Switch one off here, or remove it in the agent. Projected is what it cost in this range, not a saving yet." },
    filter.enabled
      ? notice("info", h("strong", "A change applies to new threads. "), "Running sessions keep the tools that they began with, so none pays for a cache rewrite or is refused. Untick to undo.")
      : notice("warning", h("strong", "The filter is not running. "), `${filter.reason} Your choices are kept until then.`),
    !filter.editable && note(filter.locked || "The checkboxes work only for your own account and, on a local proxy, from this machine or a trusted address."),
    shortList("unused", report.unused, 8, (unused) => item(view, filter, unused)),
    filter.withheld > 0 && note(`Only what went uncalled for ${filter.min_sessions} sessions over ${filter.min_days} days is marked as suggested. You may simply not have needed the others yet.`));
}
