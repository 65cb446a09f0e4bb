import { fmt, h, note, notice, panel, shareBar, tile, tiles } from "../kit/index.js";

function skillsNotice({ state, sessions_not_captured: unread }) {
  const where = state === "captured" ? `In ${fmt.plural(unread, "session")} the` : "The";
  return unread > 0 && notice("warning", h("strong", "Skills not captured. "),
    `${where} agent seems to have skills, but lists them in a format that context-guru cannot read. Their weight is unknown, not zero.`);
}

export function headline({ totals, coverage, skills }) {
  const gauge = shareBar([
    { label: "Called", value: totals.used_tokens, text: fmt.count(totals.used_tokens), color: "good" },
    { label: "Not called", value: totals.unused_tokens, text: fmt.count(totals.unused_tokens), color: 3 },
  ]);
  const summary = `Tokens in each request, averaged over ${fmt.plural(coverage.captured, "session")}. The agent's own tools are not counted here.`;
  return panel({ title: "Your MCP tools and skills", summary },
    totals.declared_tokens === 0 ? note("No MCP tool or skill was seen in what was sent.") : [
      tiles(
        tile("Declared", fmt.count(totals.declared_tokens), "tokens, sent again every turn"),
        tile("Called", fmt.count(totals.used_tokens), "tokens, used at least once in their session"),
        tile("Not called", fmt.percent(totals.unused_pct), `${fmt.count(totals.unused_tokens)} of the declared tokens`),
        tile("Cost of what was not called", fmt.usd(totals.unused_usd), `over ${fmt.plural(coverage.requests, "request")}${totals.priced ? "" : ", some without a price"}`)),
      gauge],
    skillsNotice(skills),
    coverage.not_captured > 0 && note(h("strong", "Partial. "), `${fmt.count(coverage.not_captured)} of ${fmt.plural(coverage.sessions, "session")} were not captured: imported, failed, or with nothing declared.`));
}
