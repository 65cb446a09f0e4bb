// The inventory's identifiers in plain words.

import { badge, fmt, h } from "../kit/index.js";

export const KINDS = { tool: "Tool", mcp_tool: "MCP tool", mcp_server: "MCP server", server_tool: "Provider tool", skill: "Skill", skill_listing: "Skill listing", system_prompt: "Prompt" };

/** Why the filter leaves something in: a label, and what it means. */
export const KEPT = {
  deferred: ["Deferred", "Only its name is sent until the model asks for it, so the filter leaves it. Remove it in the agent."],
  provider_tool: ["Provider's", "The provider defines this tool, and the filter never removes such a tool."],
  named_in_prompt: ["Named in prompt", "The system prompt mentions this tool, so the filter leaves it in."],
};

export const keptBadge = (kept) => Boolean(kept) && badge(KEPT[kept][0], undefined, KEPT[kept][1]);

export const kindOf = ({ kind, tools }) => (kind === "mcp_server" && tools > 1 ? `MCP server, ${fmt.plural(tools, "tool")}` : KINDS[kind]);

/** A name of any length, which wraps. */
export const named = (name) => h("span.declared", name);
