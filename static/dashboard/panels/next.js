// What to do next: the option of each kind that would have saved the most, to apply or to take back.

import { ApiError, badge, fill, get, h, note, notice, panel, part, saving, send } from "../kit/index.js";

const KINDS = { compaction: "Preset", cache: "Cache strategy", tools: "Tools and skills" };

const recommended = (report) => report.options.find(({ option }) => option === report.recommended);
const inForce = ({ kind, current }) => (kind === "tools" ? `${current.length || "none"} left out` : current);

function step(report, failure, redraw) {
  const { kind, basis, locked } = report;
  const best = recommended(report);

  function button(label, option) {
    async function onclick() {
      try {
        await send("POST", `adapt/${kind}/apply`, { option, basis });
        fill(failure);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        fill(failure, h("div", { role: "alert" }, notice("bad", `Nothing was changed: ${error.message}`)));
      }
      redraw();
    }
    return h("button.small", { type: "button", "aria-label": `${label}: ${KINDS[kind]}`, onclick }, label);
  }

  return h("li",
    h(".row", h("h3", best?.title ?? KINDS[kind]), badge(`Now: ${inForce(report)}`)),
    h("span.amount", best && saving(best.saved_usd)),
    h("p", best ? `${best.summary} ${best.evidence}` : report.note, locked && ` ${locked}`),
    h("div", !locked && [best && button("Apply", best.option), " ", report.can_revert && button("Undo", "revert")]));
}

export default function next(view) {
  const failure = h("div");
  // Not live: the reports simulate the whole history.
  const { element, draw } = part(view, async () => {
    const reports = await Promise.all(Object.keys(KINDS).map((kind) => get(`adapt/${kind}`, {}, view.signal)));
    reports.sort((a, b) => (recommended(b)?.saved_usd ?? 0) - (recommended(a)?.saved_usd ?? 0));
    return panel({ title: "What to do next", summary: "From your own history, whatever the filters. A change needs no restart." },
      h("ul.levers", reports.map((report) => step(report, failure, draw))),
      failure,
      reports.some(recommended) && note("Each figure is what the option would have saved, by simulation. They overlap, so they do not add up."));
  });
  return element;
}
