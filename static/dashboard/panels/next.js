// What to do next: the option of each kind that would have saved the most, to apply or to take back.

import { ApiError, badge, fill, fmt, h, isLead, isManager, live, note, notice, once, panel, prose, saving, send } from "../kit/index.js";

const KINDS = { compaction: "Preset", cache: "Cache strategy", tools: "Tools and skills" };
// The reports simulate the whole history, which is too much to do every ten seconds.
const ON_CHANGE_ONLY = { routinely: false };

const recommended = (report) => report.options.find(({ option }) => option === report.recommended);
const inForce = ({ kind, current, managers_strategy: theirs }) => (kind === "tools" ? `${current.length || "none"} left out` : (theirs?.name ?? current));

async function bestFirst(view) {
  const reports = await Promise.all(Object.keys(KINDS).map((kind) => view.get(`adapt/${kind}`)));
  return reports.sort((a, b) => (recommended(b)?.saved_usd ?? 0) - (recommended(a)?.saved_usd ?? 0));
}

function step(view, report, failure) {
  const { kind, basis, locked } = report;
  const best = recommended(report);

  function button(label, option) {
    const onclick = once(async () => {
      try {
        await send("POST", `adapt/${kind}/apply`, { option, basis });
        fill(failure);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        fill(failure, h("div", { role: "alert" }, notice("bad", `Nothing was changed: ${error.message}`)));
      }
      await view.refresh();
    });
    return h("button.small", { type: "button", class: option === report.recommended && "primary", "aria-label": `${label}: ${KINDS[kind]}`, onclick }, label);
  }

  return h("li",
    h(".row", h("h3", best?.title ?? KINDS[kind]), badge(`Now: ${inForce(report)}`)),
    h("span.amount", best && saving(best.saved_usd)),
    h("p", prose(best ? `${best.summary} ${best.evidence}` : report.note), locked && ` ${locked}`),
    h("div", !locked && [best && button("Apply", best.option), " ", report.can_revert && button("Undo", "revert")]));
}

/** The best step in one line, for the headline. */
export const nextInBrief = (view) => live(view, async () => {
  // The panel reports a failure.
  const [report] = await bestFirst(view).catch(() => []);
  const best = report && recommended(report);
  const onclick = () => document.getElementById("next").focus();
  return best && h("p", h("strong", "Next: "), h("button.link", { type: "button", onclick }, best.title), `. That would have saved ${fmt.usd(best.saved_usd)} more${view.isNarrowed ? " over all your history, whatever the filters" : ""}.`);
}, ON_CHANGE_ONLY);

export default function next(view) {
  const failure = h(".stack");
  const summary = `From ${isManager() || isLead() ? "your own account's" : "your own"} history, whatever the filters. A change needs no restart.`;
  return h("div", { id: "next", tabindex: -1 }, live(view, async () => {
    const reports = await bestFirst(view);
    return panel({ title: "What to do next", summary },
      h("ul.levers", reports.map((report) => step(view, report, failure))),
      failure,
      reports.some(recommended) && note("Each figure is what the option would have saved, by simulation. They overlap, so they do not add up."));
  }, ON_CHANGE_ONLY));
}
