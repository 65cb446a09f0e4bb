// Totals are kept for good, and single requests are not. A view that needs those says from when it has them.

import { notice } from "../kit/blocks.js";
import { fill, h } from "../kit/dom.js";
import { dateTime } from "../kit/format.js";

/** The report that says whether a tab's totals could answer under its filters. */
const FROM_TOTALS = { overview: (view) => view.totals(), usage: (view) => view.totals(), components: (view) => view.get("components") };
const RECENT_MS = 7 * 86_400_000;

async function notices(view) {
  const [kept, report] = await Promise.all([view.get("retention"), FROM_TOTALS[view.tab.id]?.(view)]);
  const { requests_since: since } = report ?? kept;
  const why = report ? "These filters need single requests, and older ones have been removed. The unfiltered totals still hold them." : "Older requests have been removed. They are still in the totals on the Overview.";
  return [
    since && notice("info", h("strong", `Complete from ${dateTime(since)}. `), why),
    kept.early && Date.now() - kept.early.at < RECENT_MS && notice("warning", h("strong", "Requests are removed early. "), `On ${dateTime(kept.early.at)}, ${kept.early.reason}. No total changed.`),
  ];
}

export function drawHistory(view) {
  const element = document.getElementById("history") ?? h(".stack.tight", { id: "history" });
  const show = (content) => {
    fill(element, content);
    element.hidden = !element.hasChildNodes();
  };
  document.getElementById("view").before(element);
  show([]);
  // The view itself reports a server that is failing.
  if (view.tab.filtered) notices(view).then((content) => view.signal.aborted || show(content), () => {});
}
