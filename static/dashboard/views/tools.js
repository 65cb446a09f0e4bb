import { declarationTables } from "../inventory/declarations.js";
import { headline } from "../inventory/headline.js";
import { owners, sections } from "../inventory/prompt.js";
import { realized } from "../inventory/realized.js";
import { neverCalled } from "../inventory/unused.js";
import { empty, h, isTeamView, linkHere, live, load, noRequests } from "../kit/index.js";

const nothingCaptured = () => empty("Declarations were not captured",
  "These requests were imported, failed, or declared no tools. What they carried is unknown, not zero.");

export default function tools(view) {
  if (isTeamView(view.params)) {
    return empty("Tools and skills are private", "A lead sees the team's figures, and no names or text. ", h("a", { href: linkHere({ tenant: "me" }) }, "Show mine"));
  }
  const top = live(view, async () => {
    const report = await view.get("tools");
    return report.coverage.captured ? headline(report) : report.coverage.sessions ? nothingCaptured() : noRequests(view);
  });
  // Drawn once, so that a text is not pulled from under its reader.
  const prefix = load(view, async () => {
    const prompt = await view.get("prompt");
    return prompt.captured && [owners(prompt), sections(prompt)];
  });
  const lists = live(view, async () => {
    const [report, filter] = await Promise.all([view.get("tools"), view.get("toolfilter")]);
    if (!report.coverage.captured) return filter.excluded.length > 0 && realized(view, report, filter);
    return [neverCalled(view, report, filter), realized(view, report, filter), declarationTables(view, report, filter)];
  });
  return [top, prefix, lists];
}
