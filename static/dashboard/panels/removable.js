// The dearest tools and skills that are never called.

import { kindOf, named } from "../inventory/words.js";
import { barList, fmt, h, isTeamView, linkTo, live, note, panel } from "../kit/index.js";

const SHOWN = 5;

function ranked(unused) {
  const isPriced = unused.every((each) => each.projected_usd !== null);
  return barList(unused.slice(0, SHOWN).map((each) => ({
    label: h(".row", named(each.name), h("span.muted", `${kindOf(each)} · ${fmt.count(each.tokens)} tokens`)),
    value: isPriced ? each.projected_usd : each.unused_reads,
    text: fmt.usd(each.projected_usd),
    color: 3,
  })));
}

export default function removable(view) {
  if (isTeamView(view.params)) return null;
  return live(view, async () => {
    const { coverage, unused: all } = await view.get("tools");
    if (!coverage.captured) return null;
    const unused = all.filter((each) => !each.excluded && each.last_called_ts === null);
    const title = "Tools and skills to remove";
    const actions = h("a.button.small", { href: linkTo("tools") }, unused.length > SHOWN ? `Review all ${fmt.count(unused.length)}` : "Open the Inventory");
    if (!unused.length) return panel({ title, actions, summary: "None was found: each MCP tool and skill that was seen is in use, or switched off." });
    return panel({ title, actions, summary: "Sent with every request and never called. What they cost is projected: no part of the saving above." },
      ranked(unused),
      note("In Claude Code, ", h("code", "/context-guru:remove-mcp-and-skills"), " switches them off and ", h("code", "/context-guru:insights tools"), " explains them."));
  });
}
