import { declarationTables } from "../inventory/declarations.js";
import { headline } from "../inventory/headline.js";
import { owners, sections } from "../inventory/prompt.js";
import { realized } from "../inventory/realized.js";
import { neverCalled } from "../inventory/unused.js";
import { empty, live, noRequests } from "../kit/index.js";

const nothingCaptured = () => empty("Declarations were not captured",
  "These requests were imported, failed, or declared no tools. What they carried is unknown, not zero.");

export default function tools(view) {
  return live(view, async () => {
    const [report, filter] = await Promise.all([view.get("tools"), view.get("toolfilter")]);
    const { sessions, captured } = report.coverage;
    if (!captured) return [sessions ? nothingCaptured() : noRequests(view), filter.excluded.length > 0 && realized(view, report, filter)];
    const prompt = await view.get("prompt");
    return [
      headline(report),
      owners(prompt),
      sections(prompt),
      neverCalled(view, report, filter),
      realized(view, report, filter),
      declarationTables(view, report, filter),
    ];
  });
}
