// The prefix of one request: who owns it, and what it says.

import { badge, columns, fmt, h, meter, note, panel, shareBar } from "../kit/index.js";
import { shortList } from "./list.js";
import { named } from "./words.js";

const OWNERS = {
  your_mcp: ["Your MCP tools", 2],
  your_skills: ["Your skills", 4],
  your_prompt: ["Your instructions", 6],
  agent_tools: ["The agent's tools", "muted"],
  agent_prompt: ["The agent's prompt", "muted"],
};
const WITHHELD = {
  operator: "Text is not stored. Start the proxy with --dashboard-content to read it here.",
  tenant: "Text is not stored for this account. Content capture can be switched on under Settings.",
  "": "The text of this prefix was not stored, or has been pruned.",
};

export function owners(prompt) {
  const parts = prompt.owners.filter((part) => part.tokens > 0).map(({ owner, tokens, share }) =>
    ({ label: OWNERS[owner][0], color: OWNERS[owner][1], outlined: owner === "agent_prompt", value: tokens, text: `${fmt.compact(tokens)} · ${fmt.percent(share)}` }));
  const filtered = prompt.filtered_tokens > 0 ? ` The filter left out another ${fmt.count(prompt.filtered_tokens)}.` : "";
  const summary = `${fmt.count(prompt.tokens)} tokens stood before the conversation in the request of ${fmt.dateTime(prompt.ts)}. What is in colour is yours to change.${filtered}`;
  return panel({ title: "Who owns your system prompt", summary }, shareBar(parts));
}

/** A tool's definition is one line of JSON. */
function readable(text) {
  try {
    return JSON.stringify(JSON.parse(text), null, 2).replaceAll("\\n", "\n");
  } catch {
    return text.trim();
  }
}

function region({ name, owner, tokens, share, text, truncated }, largest) {
  const [label, color] = OWNERS[owner];
  const line = [h(".row", named(name), owner.startsWith("your") && badge(label)), meter(tokens, largest, color), h("b", fmt.count(tokens)), h("span.muted", fmt.percent(share))];
  if (!text) return h("li", h(".region", line));
  return h("li", h("details", h("summary.region", line), h("pre", { tabindex: 0 }, readable(text), truncated && "\n[cut at the size limit]")));
}

export function sections(prompt) {
  const regions = prompt.regions.toSorted((a, b) => b.tokens - a.tokens);
  const why = !prompt.content_visible ? "Text is shown only on this machine and to trusted addresses." : !prompt.text_rows && WITHHELD[prompt.blocked_by];
  const list = (title, items) => h(".stack.tight", h("h3", title), items.length ? shortList("regions", items, 5, (each) => region(each, regions[0].tokens), title) : note("None."));
  const isSection = (each) => each.kind === "system_prompt";
  return panel({ title: "Your system prompt, and what shares it", summary: `The tokens of that request, largest first.${why ? "" : " Open one to read it."}` },
    columns(list("Sections", regions.filter(isSection)), list("Tools and skills", regions.filter((each) => !isSection(each)))),
    why && note(why));
}
